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
	killOrphans func(spared ...int)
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
func (f *family) reap() []childChange {
	var changes []childChange
	for {
		c, ok := wait(-1, syscall.WNOHANG|syscall.WUNTRACED|syscall.WCONTINUED)
		if !ok {
			return changes
		}
		if ended(c.status) && f.unreaped[c.pid] {
			delete(f.unreaped, c.pid)
			killLeftovers(c.pid)
		}
		changes = append(changes, c)
	}
}

// stopped does not use WaitStatus.Stopped, which on macOS is false for SIGSTOP.
func stopped(status syscall.WaitStatus) bool {
	const stopMark = 0x7f
	return byte(status) == stopMark && syscall.Signal(byte(status>>8)) != syscall.SIGCONT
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
	if asksToEnd(sig) {
		_ = syscall.Kill(pid, syscall.SIGCONT) // a stopped process would not act on it
	}
}

// killAll kills every descendant and waits for it, except through the spared children.
func (f *family) killAll(spared ...int) {
	for pid := range f.unreaped {
		f.signal(pid, syscall.SIGKILL)
	}
	for pid := range f.unreaped {
		wait(pid, 0)
	}
	clear(f.unreaped)
	f.killOrphans(spared...)
}

func wait(pid, options int) (c childChange, ok bool) {
	for {
		var err error
		if c.pid, err = syscall.Wait4(pid, &c.status, options, nil); !errors.Is(err, syscall.EINTR) {
			return c, err == nil && c.pid > 0
		}
	}
}
