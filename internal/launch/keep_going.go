package launch

import "cmp"

// failedRanks holds what decides the exit code of a job that keeps going after failures.
type failedRanks struct {
	exitCode   int // of the first rank that exited with an error
	killedCode int // of the first that was killed, or lost with its host
}

// tolerates reports whether the job would go on after a failure now.
func (s *supervisor) tolerates() bool {
	return s.failed != nil && s.failure == nil && s.shutdown.signal == nil
}

// tolerate reports a failure, and lets the other ranks go on.
func (s *supervisor) tolerate(failure *ExitError, killed bool) {
	s.output.report(failure.Message)
	if c := s.failed; killed {
		c.killedCode = cmp.Or(c.killedCode, failure.Code)
	} else {
		c.exitCode = cmp.Or(c.exitCode, failure.Code)
	}
}

// failedRanksCode returns the exit code that tolerated failures give the job, or 0.
func (s *supervisor) failedRanksCode() int {
	switch c := s.failed; {
	case c == nil:
		return 0
	case c.exitCode != 0 || len(s.succeeded) > 0 || s.failure != nil:
		return c.exitCode
	default:
		return c.killedCode
	}
}
