package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// lagWrittenWithin keeps a stopped rank from holding up word of a lag to the others.
const lagWrittenWithin = 5 * time.Millisecond

// watch expels a member that is silent for the limit, or does not read. The caller holds the lock.
func (s *Service) watch(j *job, m *member, limit time.Duration) {
	expel := func(why string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		j.expel(m, why)
	}
	m.onOverflow = func() {
		s.running.Go(func() { expel(fmt.Sprintf("has left %d MiB of events unread", MaxBacklog>>20)) })
	}
	if limit == 0 {
		return
	}
	var gone <-chan struct{} = m.gone
	if m.conn == nil {
		gone = j.done.Done() // nothing else ends the watch of a rank that never comes; once it has, expel does nothing
	}
	s.running.Go(func() {
		if m.pulse.AwaitSilence(limit, gone) {
			expel(SilentFor(limit))
		}
	})
	if j.leastSilence == 0 || limit < j.leastSilence {
		j.leastSilence = limit
		s.running.Go(func() { heartbeat.ReportLag(limit, j.done.Done(), func(lag time.Duration) { s.tellLag(j, lag) }) })
	}
}

// tellLag writes to one member at a time. Of several goroutines that are woken at once, all but one would wait out the lag.
func (s *Service) tellLag(j *job, lag time.Duration) {
	s.mu.Lock()
	members := slices.Collect(maps.Values(j.members))
	s.mu.Unlock()
	for _, m := range members {
		if m.conn != nil && m.out.Post(LagMessage(lag).Encode()) {
			select {
			case <-m.out.Written():
			case <-time.After(lagWrittenWithin):
			}
		}
	}
}
