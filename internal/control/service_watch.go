package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// delayWrittenWithin keeps a stopped rank from holding up the report of a scheduling delay to the others.
const delayWrittenWithin = 5 * time.Millisecond

// watch expels a member that is silent for the limit, or does not read. The caller holds the lock.
func (s *Service) watch(j *job, m *member, limit time.Duration) {
	expel := func(why string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		j.expel(m, why)
	}
	m.onOverflow = func() {
		s.running.Go(func() { expel(fmt.Sprintf("has left %d MiB of events unread", maxBacklog>>20)) })
	}
	if limit == 0 {
		return
	}
	var gone <-chan struct{} = m.gone
	if m.conn == nil {
		gone = j.done.Done() // nothing else ends the watch of a placeholder; once it is replaced, expel does nothing
	}
	s.running.Go(func() {
		if m.heartbeats.AwaitSilence(limit, gone) {
			expel(SilentFor(limit))
		}
	})
	if j.shortestSilence == 0 || limit < j.shortestSilence {
		j.shortestSilence = limit
		s.running.Go(func() {
			heartbeat.ReportLag(limit, j.done.Done(), func(delay time.Duration) { s.announceDelay(j, delay) })
		})
	}
}

// announceDelay tells the members of this process's scheduling delay, one at a time.
// If several writers were woken at once, all but one would themselves suffer the delay.
func (s *Service) announceDelay(j *job, delay time.Duration) {
	s.mu.Lock()
	members := slices.Collect(maps.Values(j.members))
	s.mu.Unlock()
	for _, m := range members {
		if m.conn != nil && m.out.post(message{Kind: kindDelay, Delay: delay}.frame()) {
			select {
			case <-m.out.written():
			case <-time.After(delayWrittenWithin):
			}
		}
	}
}
