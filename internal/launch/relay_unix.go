//go:build unix

package launch

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// A signalRelay passes the launcher's signals to the supervisor. A failed send shows up as a failed answer.
type signalRelay struct {
	commands   *os.File
	supervisor int

	// If rank 0 has the terminal itself, the job must stop when that rank waits for input in the background.
	lent      bool
	look      <-chan time.Time // when to see to that; nil from a stop until its SIGCONT
	resumeDue bool             // the ranks are stopped, and go on if the next look finds nothing
}

// repeatedSignals is never read. It only keeps signals from killing this process.
var repeatedSignals = make(chan os.Signal, 1)

// run returns when the supervisor has answered.
func (r *signalRelay) run(signals <-chan os.Signal, answered <-chan error) error {
	r.lookLater()
	for {
		select {
		case err := <-answered:
			return err
		case <-r.look:
			r.guardTerminal()
		case sig := <-signals:
			r.pass(sig.(syscall.Signal))
		}
	}
}

func (r *signalRelay) pass(sig syscall.Signal) {
	switch {
	case asksToEnd(sig):
		// A repeat may come just as the job has ended, and must not kill the launcher before it has printed the result.
		signal.Notify(repeatedSignals, sig)
		r.lent = false // a shell's kill of a stopped job must not stop it again
	case suspends(sig):
		r.suspend(os.Getpid(), syscall.SIGSTOP)
		return
	case resumes(sig):
		r.lookLater()
		if r.resumeDue = r.lent && inBackground(); r.resumeDue {
			return
		}
	}
	r.send(sig)
}

func (r *signalRelay) guardTerminal() {
	if r.lent && inBackground() && awaitsTerminal(r.supervisor) && inBackground() { // fg may come during the search
		r.suspend(0, syscall.SIGTTIN) // the whole group, as the kernel would, so that a script around the launcher stops too
		return
	}
	if r.resumeDue {
		r.resumeDue = false
		r.send(syscall.SIGCONT)
	}
	r.lookLater()
}

func (r *signalRelay) lookLater() {
	if r.lent {
		r.look = time.After(terminalInterval)
	}
}

// suspend stops the ranks, and then this process.
func (r *signalRelay) suspend(self int, with syscall.Signal) {
	r.look = nil
	r.send(syscall.SIGTSTP)
	_ = syscall.Kill(self, with)
}

func (r *signalRelay) send(sig syscall.Signal) {
	_ = control.WriteFrame(r.commands, signalRequest{Signal: sig}, maxMessage)
}
