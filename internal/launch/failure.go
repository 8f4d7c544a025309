package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/tutti/tutti/internal/base/sys"
)

// signalExitBase plus a signal's number is the exit code that shells give to death by that signal.
const signalExitBase = 128

// rankFailure describes how a rank ended, or returns nil if it succeeded.
func rankFailure(rank int, status syscall.WaitStatus) *ExitError {
	if status.Signaled() {
		sig := status.Signal()
		return &ExitError{signalExitBase + int(sig), fmt.Sprintf("rank %d was killed by signal %d (%v)", rank, int(sig), sig)}
	}
	if code := status.ExitStatus(); code != 0 {
		return &ExitError{code, fmt.Sprintf("rank %d exited with code %d", rank, code)}
	}
	return nil
}

// hostFailure describes the loss of a host and, with it, of ranks or output. The exit code is ssh's for a lost connection.
func hostFailure(host, lost string, cause error) *ExitError {
	return &ExitError{255, fmt.Sprintf("lost host %s, and with it %s: %v", host, lost, cause)}
}

func outputFailure(err error) error {
	if sys.Errno(err) == syscall.EPIPE {
		return &ExitError{Code: signalExitBase + int(syscall.SIGPIPE)} // with no message, as when a Unix tool is piped into head
	}
	return &ExitError{1, fmt.Sprintf("cannot pass on the job's output: %v", err)}
}

// signalled is the failure of a job that the launcher itself ends because of a signal.
func signalled(sig os.Signal, when string) error {
	number := int(sig.(syscall.Signal))
	return &ExitError{signalExitBase + number, fmt.Sprintf("got signal %d (%v) %s", number, sig, when)}
}

func asksToEnd(sig os.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}

// tolerates reports whether the job would go on after a failure now.
func (s *supervisor) tolerates() bool {
	return s.keepsGoing() && s.failure == nil && s.shutdown.signal == nil
}

// keepsGoing reports whether the job is one that outlives a rank. With restarts it is that once it has formed.
func (s *supervisor) keepsGoing() bool {
	if s.restarts.limit > 0 {
		return s.service.Formed(s.id)
	}
	return s.keepGoing
}

// tolerate reports a failure, and lets the other ranks go on.
func (s *supervisor) tolerate(failure *ExitError, killed bool) {
	s.output.report(failure.Message)
	if killed {
		s.killedCode = cmp.Or(s.killedCode, failure.Code)
	} else {
		s.exitCode = cmp.Or(s.exitCode, failure.Code)
	}
}

// outcome returns the error that the job ends with, if any. Tolerated failures have been reported, so they give only a code.
func (s *supervisor) outcome() error {
	switch {
	case s.exitCode != 0:
		return &ExitError{Code: s.exitCode}
	case s.killedCode != 0 && len(s.succeeded) == 0 && s.failure == nil:
		return &ExitError{Code: s.killedCode}
	}
	if failure, ok := errors.AsType[*ExitError](s.failure); ok && s.succeeded[s.suspect] && s.shutdown.signal == nil {
		failure.Message += fmt.Sprintf(", after rank %d had left the job early and exited with 0", s.suspect)
	}
	return s.failure
}
