package launch

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// signalExitBase plus a signal's number is the exit code that shells give to death by that signal.
const signalExitBase = 128

// rankFailure describes how a rank ended, or returns nil if it succeeded.
func rankFailure(rank int, status syscall.WaitStatus) error {
	if status.Signaled() {
		sig := status.Signal()
		return &ExitError{signalExitBase + int(sig), fmt.Sprintf("rank %d was killed by signal %d (%v)", rank, int(sig), sig)}
	}
	if code := status.ExitStatus(); code != 0 {
		return &ExitError{code, fmt.Sprintf("rank %d exited with code %d", rank, code)}
	}
	return nil
}

func outputFailure(err error) error {
	code := 1
	if errors.Is(err, syscall.EPIPE) {
		code = signalExitBase + int(syscall.SIGPIPE)
	}
	return &ExitError{code, fmt.Sprintf("cannot pass on the job's output: %v", err)}
}

// signalled is the failure of a job that the launcher itself ends because of a signal.
func signalled(sig os.Signal, when string) error {
	number := int(sig.(syscall.Signal))
	return &ExitError{signalExitBase + number, fmt.Sprintf("got signal %d (%v) %s", number, sig, when)}
}

func asksToEnd(sig os.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}
