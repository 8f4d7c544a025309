package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
)

// casualties are the failures of a job that keeps going.
type casualties struct {
	ownCode    int          // of the first rank that failed by itself
	killedCode int          // of the first that a signal killed
	stopped    map[int]bool // by rank
	suspended  bool         // the launcher has stopped the ranks itself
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

func (c *casualties) noteSignal(sig os.Signal) {
	if suspends(sig) || resumes(sig) {
		c.suspended = suspends(sig)
		clear(c.stopped)
	}
}

// killStragglers kills the remaining ranks if all are stopped, since the others have gone on without them.
// Ranks that all stop later, with none having finished, are a job that somebody has suspended.
func (s *supervisor) killStragglers(justEnded bool) {
	c := s.casualties
	if c == nil || c.suspended || !justEnded && len(s.succeeded) == 0 && c.ownCode == 0 {
		return
	}
	for rank := range s.running {
		if !c.stopped[rank] {
			return
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(s.running)) {
		s.output.say(fmt.Sprintf("rank %d is stopped and all others have ended; killing it", rank))
	}
	clear(c.stopped)
	s.send(syscall.SIGKILL)
}
