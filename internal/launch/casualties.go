package launch

import "cmp"

// casualties are the failures of a job that keeps going.
type casualties struct {
	ownCode    int // of the first rank that failed by itself
	killedCode int // of the first that a signal killed
}

func (s *supervisor) tolerates() bool {
	return s.casualties != nil && s.failure == nil && s.endSignal == nil
}

// tolerate reports a failure, and lets the other ranks go on.
func (s *supervisor) tolerate(failure *ExitError, killed bool) {
	s.output.say(failure.Message)
	if c := s.casualties; killed {
		c.killedCode = cmp.Or(c.killedCode, failure.Code)
	} else {
		c.ownCode = cmp.Or(c.ownCode, failure.Code)
	}
}

// casualtyCode returns the exit code that tolerated failures give the job, or 0.
func (s *supervisor) casualtyCode() int {
	switch c := s.casualties; {
	case c == nil:
		return 0
	case c.ownCode != 0 || len(s.succeeded) > 0 || s.failure != nil:
		return c.ownCode
	default:
		return c.killedCode
	}
}
