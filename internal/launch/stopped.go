package launch

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// stoppedRanks times the ranks whose processes are stopped, as by SIGSTOP.
type stoppedRanks struct {
	limit     time.Duration         // the job's silence limit; 0 is none
	ranks     map[int]time.Duration // for how long each has been stopped while the job ran
	suspended bool                  // the launcher has stopped the ranks itself
	tick      <-chan time.Time      // nil while there is nothing to time
}

func (st *stoppedRanks) note(rank int, isStopped bool) {
	delete(st.ranks, rank)
	if isStopped {
		st.ranks[rank] = 0
	}
	st.schedule()
}

func (st *stoppedRanks) schedule() {
	if st.tick == nil && st.limit > 0 && len(st.ranks) > 0 {
		st.tick = time.After(heartbeat.Interval(st.limit))
	}
}

func (st *stoppedRanks) noteSignal(sig os.Signal) {
	if suspends(sig) || resumes(sig) {
		st.suspended = suspends(sig)
		clear(st.ranks)
	}
}

func (s *supervisor) allStopped() bool { return len(s.stopped.ranks) == len(s.running) }

// suspended reports whether the whole job is stopped: by the launcher, or by somebody else before any rank has finished.
func (s *supervisor) suspended() bool {
	return s.stopped.suspended || s.allStopped() && len(s.succeeded) == 0
}

// timeStopped adds one tick to each stopped rank. It does not read the clock, so time in which the supervisor was stopped too is not counted.
func (s *supervisor) timeStopped() {
	st := &s.stopped
	st.tick = nil
	defer st.schedule()
	suspended := s.suspended()
	for _, rank := range slices.Sorted(maps.Keys(st.ranks)) {
		if suspended {
			st.ranks[rank] = 0
		} else if st.ranks[rank] += heartbeat.Interval(st.limit); st.ranks[rank] > st.limit && s.failure == nil {
			s.giveUpOn(rank)
		}
	}
}

// giveUpOn fails the job for a rank that has been stopped for too long. One that has joined is left to the other ranks
// while they run, since the program may have set another limit, or may recover.
func (s *supervisor) giveUpOn(rank int) {
	why := fmt.Sprintf("has been stopped for %v", s.stopped.limit)
	if s.replaces() { // the others would wait for a replacement
		s.output.report(fmt.Sprintf("rank %d%s %s; killing it", rank, s.onHost(rank), why))
		delete(s.stopped.ranks, rank)
		s.running[rank].signal([]int{rank}, syscall.SIGKILL)
		return
	}
	if joined := s.service.Decline(s.id, rank, "it "+why); !joined {
		why += ", and has not joined the job"
	} else if _, failed := s.service.Culprit(s.id); failed && s.allStopped() {
		why += ", and the others have ended without it"
	} else {
		return
	}
	s.fail(&ExitError{signalExitBase + int(syscall.SIGKILL), fmt.Sprintf(
		"rank %d%s %s; find what stopped it, or set TUTTI_SILENCE=0 to wait for it", rank, s.onHost(rank), why)})
	s.sendTo(syscall.SIGKILL, func(other int) bool { return other == rank })
}

// killLeftBehind kills the remaining ranks of a job that keeps going if all are stopped, since the others have gone on without them.
func (s *supervisor) killLeftBehind(justEnded bool) {
	if !s.keepsGoing() || s.stopped.suspended || !s.allStopped() || !justEnded && len(s.succeeded) == 0 && s.exitCode == 0 {
		return
	}
	for _, rank := range slices.Sorted(maps.Keys(s.running)) {
		s.output.report(fmt.Sprintf("rank %d is stopped and all others have ended; killing it", rank))
	}
	clear(s.stopped.ranks)
	s.send(syscall.SIGKILL)
}
