package control

import (
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A member is the service's end of a session. Messages for it are queued, so that a slow rank holds up no other.
type member struct {
	conn       *net.TCPConn // nil in the placeholder for a rank that has yet to connect to a resumed job
	out        *outbox
	heartbeats heartbeat.Listener
	gone       chan struct{} // closed once the job has handled all that the member sent
	hasTable   atomic.Bool

	// The rest is guarded by the service's lock.
	rank       int // NoRank until it joins
	card       []byte
	hosts      bool           // it is in the service's process
	sends      uint64         // how many kindSend messages it has been sent
	lastSend   map[int]uint64 // by sender, the value of sends at its latest
	overflowed bool
	onOverflow func()
}

func newMember(conn *net.TCPConn) *member {
	return &member{conn: conn, out: newOutbox(), gone: make(chan struct{}), rank: NoRank, lastSend: map[int]uint64{}}
}

func (m *member) post(frame []byte) {
	if !m.overflowed && !m.out.post(frame) {
		m.overflowed = true
		m.onOverflow()
	}
}

func (m *member) refuse(reason *Refusal) { m.out.finish(reason.message()) }

// deliver writes queued messages to the session's stream until the outbox is finished, and then hangs up.
func (m *member) deliver(stream io.Writer) {
	m.out.deliver(stream)
	// A full close could reset the connection and discard what is in flight; the rank closes when it has it all.
	_ = m.conn.CloseWrite()
	if m.hasTable.Load() {
		// Only a little can still be in flight, and the kernel takes that even for a stopped rank. So do not wait long.
		_ = m.conn.SetReadDeadline(time.Now().Add(replyTimeout))
	}
}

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
		done := j.done.Done()
		s.running.Go(func() {
			heartbeat.ReportLag(limit, done, func(delay time.Duration) { s.announceDelay(j, delay) })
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
			timed.Wait(m.out.written(), delayWrittenWithin)
		}
	}
}
