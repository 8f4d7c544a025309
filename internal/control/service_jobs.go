package control

import (
	"fmt"
	"time"
)

// Serve starts a job with an ID from [SharedID]. A service takes one job with each such ID.
func (s *Service) Serve(id ID) error {
	if id == (ID{}) {
		return errZeroID
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.start(id)
	return err
}

// Done returns a channel that is closed once the job has failed, or all its ranks have left.
func (s *Service) Done(id ID) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil {
		return j.done.Done()
	}
	forgotten := make(chan struct{})
	close(forgotten)
	return forgotten
}

// Exited tells the job that a rank's process is gone. If the rank never joined, present and future joiners get
// an error that names it. If it did, Exited waits, at most a second, until the service has read all that the rank
// sent, so that [Service.Culprit] takes it into account.
func (s *Service) Exited(id ID, rank int) {
	var m *member
	s.mu.Lock()
	if j := s.jobs[id.job]; j != nil {
		m = j.members[rank]
		if m == nil && !j.formed && j.ended == nil {
			j.culprit = rank
			j.end(Refuse(RankLost, rank, fmt.Sprintf("rank %d exited without joining the job", rank)))
		}
	}
	s.mu.Unlock()
	if m != nil {
		// The deadline matters only if another process has inherited the socket.
		_ = m.conn.SetDeadline(time.Now().Add(drainTimeout))
		<-m.gone
	}
}

// Decline is [Session.Decline] on behalf of a rank. It does nothing if that rank has joined, and reports whether it has.
func (s *Service) Decline(id ID, rank int, why string) (joined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[id.job]
	if j == nil {
		return false
	}
	j.decline(rank, why)
	return j.formed || j.members[rank] != nil
}

// Culprit returns the rank blamed by the job's first Lost or Aborted event, or the rank whose loss kept the job
// from forming. It answers for running jobs and for the last 1,024 that ended, also once the service is closed.
func (s *Service) Culprit(id ID) (rank int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil && j.culprit >= 0 {
		return j.culprit, true
	}
	return 0, false
}
