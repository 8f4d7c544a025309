//go:build unix

package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// A family is the keeper's descendants. Each child leads a process group, which its own children join.
type family struct {
	changed     chan os.Signal // ready when reap may have news
	unreaped    map[int]bool
	killOrphans func()
}

func newFamily() (*family, error) {
	f := &family{changed: make(chan os.Signal, 1), unreaped: map[int]bool{}, killOrphans: adoptOrphans()}
	signal.Notify(f.changed, syscall.SIGCHLD)
	return f, nil
}

func (f *family) start(cmd *exec.Cmd) (pid int, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	f.unreaped[pid] = true
	return pid, cmd.Process.Release()
}

// reap collects the children that have ended, stopped or gone on, adopted ones included.
func (f *family) reap() []change {
	var changes []change
	for {
		c, ok := wait(-1, syscall.WNOHANG|syscall.WUNTRACED|syscall.WCONTINUED)
		if !ok {
			return changes
		}
		if c.ended() && f.unreaped[c.pid] {
			delete(f.unreaped, c.pid)
			killLeftovers(c.pid)
		}
		changes = append(changes, c)
	}
}

// stopped does not use WaitStatus.Stopped, which on macOS is false for SIGSTOP.
func (c change) stopped() bool {
	const stopMark = 0x7f
	return byte(c.status) == stopMark && syscall.Signal(byte(c.status>>8)) != syscall.SIGCONT
}

func suspends(sig os.Signal) bool { return sig == syscall.SIGTSTP }
func resumes(sig os.Signal) bool  { return sig == syscall.SIGCONT }

// signal sends sig to a child, and to its group where a terminal would, so that it passes wrapper scripts.
func (f *family) signal(pid int, sig syscall.Signal) {
	if !f.unreaped[pid] {
		return
	}
	if sig == syscall.SIGTSTP {
		sig = syscall.SIGSTOP
	}
	if group, _ := syscall.Getpgid(pid); group == pid && sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 {
		pid = -pid
	}
	_ = syscall.Kill(pid, sig)
}

// killAll kills every descendant and waits for it.
func (f *family) killAll() {
	for pid := range f.unreaped {
		f.signal(pid, syscall.SIGKILL)
	}
	for pid := range f.unreaped {
		wait(pid, 0)
	}
	clear(f.unreaped)
	f.killOrphans()
}

func wait(pid, options int) (c change, ok bool) {
	for {
		var err error
		if c.pid, err = syscall.Wait4(pid, &c.status, options, nil); !errors.Is(err, syscall.EINTR) {
			return c, err == nil && c.pid > 0
		}
	}
}
