package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// runGuarded needs no keeper here: a job object ends all descendants when the launcher ends.
func runGuarded(ctx context.Context, p plan) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	return p.execute(ctx, signals)
}

func ownExecutable() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return nil }

// A family is the launcher's descendants.
type family struct {
	changed   chan struct{} // ready when reap may have news
	processes map[int]*os.Process
	waiting   sync.WaitGroup

	mu    sync.Mutex
	exits []childChange
}

func newFamily() (*family, error) {
	if err := enterJobObject(); err != nil {
		return nil, fmt.Errorf("cannot create a job object for the ranks: %w", err)
	}
	return &family{changed: make(chan struct{}, 1), processes: map[int]*os.Process{}}, nil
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

func (f *family) start(cmd *exec.Cmd) (pid int, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	f.processes[pid] = cmd.Process
	f.waiting.Go(func() {
		status := syscall.WaitStatus{ExitCode: 1}
		if state, err := cmd.Process.Wait(); err == nil {
			status = state.Sys().(syscall.WaitStatus)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.exits = append(f.exits, childChange{pid, status})
		select {
		case f.changed <- struct{}{}:
		default:
		}
	})
	return pid, nil
}

func (f *family) reap() []childChange {
	f.mu.Lock()
	defer f.mu.Unlock()
	exits := f.exits
	f.exits = nil
	return exits
}

// Nothing stops a process here.
func stopped(syscall.WaitStatus) bool { return false }
func suspends(os.Signal) bool         { return false }
func resumes(os.Signal) bool          { return false }

// signal kills the child, except for an interrupt, which the console has already given it.
func (f *family) signal(pid int, sig syscall.Signal) {
	if sig != syscall.SIGINT {
		_ = f.processes[pid].Kill()
	}
}

// killAll kills the children and waits for them. Theirs die with the launcher.
func (f *family) killAll(...int) {
	for pid := range f.processes {
		f.signal(pid, syscall.SIGKILL)
	}
	f.waiting.Wait()
}
