package bootstrap

import (
	"time"

	"github.com/tutti/tutti/internal/control"
)

// jobKeeper gives a service the methods of [control.Jobs], and keeps them out of its API.
type jobKeeper struct{ *Service }

func (s jobKeeper) Serve(id control.ID) error {
	if id == (control.ID{}) {
		return control.ErrZeroID
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.start(id)
	return err
}

func (s jobKeeper) Done(id control.ID) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.Number()]; j != nil {
		return j.done.Done()
	}
	forgotten := make(chan struct{})
	close(forgotten)
	return forgotten
}

func (s jobKeeper) Exited(id control.ID, rank int) {
	var m *member
	s.mu.Lock()
	if j := s.jobs[id.Number()]; j != nil {
		m = j.exited(rank)
	}
	s.mu.Unlock()
	if m != nil {
		// The deadline matters only if another process has inherited the socket.
		_ = m.conn.SetDeadline(time.Now().Add(drainTimeout))
		<-m.gone
	}
}

func (s jobKeeper) Decline(id control.ID, rank int, why string) (joined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[id.Number()]
	if j == nil {
		return false
	}
	j.decline(rank, why)
	return j.formed || j.members[rank] != nil
}

func (s jobKeeper) Culprit(id control.ID) (rank int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.Number()]; j != nil && j.culprit >= 0 {
		return j.culprit, true
	}
	return 0, false
}
