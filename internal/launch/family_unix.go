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

// reap collects the children that have ended, adopted ones included.
func (f *family) reap() []exit {
	var exits []exit
	for {
		e, ok := wait(-1, syscall.WNOHANG)
		if !ok {
			return exits
		}
		if f.unreaped[e.pid] {
			delete(f.unreaped, e.pid)
			killLeftovers(e.pid)
		}
		exits = append(exits, e)
	}
}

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

func wait(pid, options int) (e exit, ok bool) {
	for {
		var err error
		if e.pid, err = syscall.Wait4(pid, &e.status, options, nil); !errors.Is(err, syscall.EINTR) {
			return e, err == nil && e.pid > 0
		}
	}
}
