//go:build unix

package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/control"
)

// The kernel keeps a job in the background from reading its terminal, but only if the reader is in the terminal's session.
// Of a job's processes only the launcher is. So either the launcher does the reading, or it watches the rank that does.

const terminalInterval = 100 * time.Millisecond

// terminalState reports whether stdin is this session's terminal, and whether another job has it now.
func terminalState() (isTerminal, inBackground bool) {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil, err == nil && group != syscall.Getpgrp()
}

// relayTerminal copies to a pipe what is typed while the job is in the foreground, until over is closed.
func relayTerminal(to *os.File, over <-chan struct{}) {
	defer closeFiles(to)
	signal.Ignore(syscall.SIGTTIN) // a read in the background then fails, and does not stop a job that may want no input
	for {
		if _, err := io.Copy(to, struct{ io.Reader }{os.Stdin}); !errors.Is(err, syscall.EIO) {
			return
		}
		select {
		case <-over:
			return
		case <-time.After(terminalInterval):
		}
	}
}

// A signalRelay passes the launcher's signals to the supervisor. A failed send shows up as a failed answer.
type signalRelay struct {
	commands   *os.File
	supervisor int
	lent       bool // rank 0 has the terminal itself, and must be stopped if it reads that in the background
	resumeDue  bool // the ranks are stopped, and are to go on unless that would happen
}

// repeatedSignals is never read. It only keeps signals from killing this process.
var repeatedSignals = make(chan os.Signal, 1)

// run returns when the supervisor has answered.
func (r *signalRelay) run(signals <-chan os.Signal, answered <-chan error) error {
	var ticks <-chan time.Time
	if r.lent {
		ticks = time.Tick(terminalInterval)
	}
	for {
		select {
		case err := <-answered:
			return err
		case <-ticks:
			r.guardTerminal()
		case sig := <-signals:
			r.pass(sig.(syscall.Signal))
		}
	}
}

func (r *signalRelay) pass(sig syscall.Signal) {
	if asksToEnd(sig) {
		// A repeat may come just as the job has ended, and must not kill the launcher before it has printed the result.
		signal.Notify(repeatedSignals, sig)
		r.lent = false // a shell's kill of a stopped job must not stop it again
	}
	if _, inBackground := terminalState(); resumes(sig) && r.lent && inBackground {
		r.resumeDue = true
		return
	}
	r.send(sig)
	if suspends(sig) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
}

func (r *signalRelay) guardTerminal() {
	if _, inBackground := terminalState(); r.lent && inBackground && awaitsTerminal(r.supervisor) {
		r.send(syscall.SIGTSTP)
		r.resumeDue = true
		_ = syscall.Kill(0, syscall.SIGTTIN) // as the kernel would, so that a script around the launcher stops too
	} else if r.resumeDue {
		r.send(syscall.SIGCONT)
	}
}

func (r *signalRelay) send(sig syscall.Signal) {
	if suspends(sig) || resumes(sig) {
		r.resumeDue = false
	}
	_ = control.WriteFrame(r.commands, signalRequest{Signal: sig}, maxMessage)
}
