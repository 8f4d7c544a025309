package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// runSupervised needs no second process here: a job object ends all descendants when the launcher ends.
func runSupervised(ctx context.Context, p jobSpec, take func(json.RawMessage)) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	return p.execute(ctx, take, signals)
}

func ownExecutable() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return nil }

// processGroups are the launcher's descendants, which a job object holds together.
type processGroups struct {
	changed   chan struct{} // ready when reap may return something
	processes map[int]*os.Process
	waiting   sync.WaitGroup

	mu    sync.Mutex
	exits []childChange
}

func newProcessGroups() (*processGroups, error) {
	if err := enterJobObject(); err != nil {
		return nil, fmt.Errorf("cannot create a job object for the ranks: %w", err)
	}
	return &processGroups{changed: make(chan struct{}, 1), processes: map[int]*os.Process{}}, nil
}

// enterJobObject leaves the job's handle open, for the system to close when this process ends.
func enterJobObject() error {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, windows.CurrentProcess())
}

func (g *processGroups) start(cmd *exec.Cmd) (pid int, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	g.processes[pid] = cmd.Process
	g.waiting.Go(func() {
		status := syscall.WaitStatus{ExitCode: 1}
		if state, err := cmd.Process.Wait(); err == nil {
			status = state.Sys().(syscall.WaitStatus)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.exits = append(g.exits, childChange{pid, status})
		select {
		case g.changed <- struct{}{}:
		default:
		}
	})
	return pid, nil
}

func (g *processGroups) reap() []childChange {
	g.mu.Lock()
	defer g.mu.Unlock()
	exits := g.exits
	g.exits = nil
	return exits
}

// Nothing stops a process here.
func stopped(syscall.WaitStatus) bool { return false }
func suspends(os.Signal) bool         { return false }
func resumes(os.Signal) bool          { return false }

// signal kills the child, except for an interrupt, which the console has already given it.
func (g *processGroups) signal(pid int, sig syscall.Signal) {
	if sig != syscall.SIGINT {
		_ = g.processes[pid].Kill()
	}
}

// killAll kills the children and waits for them. Theirs die with the launcher.
func (g *processGroups) killAll(...int) {
	for pid := range g.processes {
		g.signal(pid, syscall.SIGKILL)
	}
	g.waiting.Wait()
}
