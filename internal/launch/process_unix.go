//go:build unix

package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// processGroups are this process's descendants. Each child leads a process group, which its own children join.
// Only one goroutine may use them.
type processGroups struct {
	changed     chan os.Signal // ready when reap may return something
	unreaped    map[int]bool
	killOrphans func(spared ...int)
}

func newProcessGroups() (*processGroups, error) {
	g := &processGroups{changed: make(chan os.Signal, 1), unreaped: map[int]bool{}, killOrphans: adoptOrphans()}
	signal.Notify(g.changed, syscall.SIGCHLD)
	return g, nil
}

func (g *processGroups) start(cmd *exec.Cmd) (pid int, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	g.unreaped[pid] = true
	return pid, cmd.Process.Release()
}

// reap collects the children that have ended, stopped or continued, including adopted ones.
func (g *processGroups) reap() []childChange {
	var changes []childChange
	for {
		c, ok := wait(-1, syscall.WNOHANG|syscall.WUNTRACED|syscall.WCONTINUED)
		if !ok {
			return changes
		}
		if ended(c.status) && g.unreaped[c.pid] {
			delete(g.unreaped, c.pid)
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

// signal sends sig to a child. Like a terminal, it signals the child's whole group, so that a program under a wrapper
// script gets it too. SIGUSR1 and SIGUSR2 go to the child alone.
func (g *processGroups) signal(pid int, sig syscall.Signal) {
	if !g.unreaped[pid] {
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

// killAll kills every descendant and waits for it, except the spared children and their descendants.
func (g *processGroups) killAll(spared ...int) {
	for pid := range g.unreaped {
		g.signal(pid, syscall.SIGKILL)
	}
	for pid := range g.unreaped {
		wait(pid, 0)
	}
	clear(g.unreaped)
	g.killOrphans(spared...)
}

func wait(pid, options int) (c childChange, ok bool) {
	for {
		var err error
		if c.pid, err = syscall.Wait4(pid, &c.status, options, nil); !errors.Is(err, syscall.EINTR) {
			return c, err == nil && c.pid > 0
		}
	}
}
