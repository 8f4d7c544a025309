// Package trace tells observers of the program's calls and regions, and counts what each peer costs.
package trace

import (
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
)

// A Tracer makes one event for each of a rank's calls and regions, as that ends. Without observers it reads no clock,
// and with them it allocates nothing for a repeated call. The zero value is ready.
//
// Observers are added before the program has the engine. After that, all methods but On and Clock need the engine's lock.
type Tracer struct {
	observers []func(*Event)
	epoch     time.Time
	passing   Event // for a call that has no span
	regions   regions
	peers     []PeerCounters // by rank; nil unless they are counted
	idleSince time.Duration
	idlePeer  int
}

// PeerCounters is what the calls of a rank have had to do with one peer, within collectives too.
type PeerCounters struct {
	Bytes  int64 // of the messages sent to it
	Waited time.Duration
}

// Observe adds an observer, which must not keep the event.
func (t *Tracer) Observe(observer func(*Event)) {
	if t.observers == nil {
		t.epoch = time.Now()
	}
	t.observers = append(t.observers, observer)
}

// On reports whether there are observers.
func (t *Tracer) On() bool { return t.observers != nil }

// Epoch returns when the first observer was added.
func (t *Tracer) Epoch() time.Time { return t.epoch }

// Clock returns the time since then, or 0 if there are no observers.
func (t *Tracer) Clock() time.Duration {
	if t.observers == nil {
		return 0
	}
	return time.Since(t.epoch)
}

// Note tells of a call that has just ended, and that the engine has not run as one. The peer is a rank of g.
func (t *Tracer) Note(g *call.Group, name string, began time.Duration, peer, bytes int, fault *call.Fault) {
	ev := &t.passing
	t.open(ev, g, name, began, peer)
	ev.Bytes, ev.Fault, ev.Elapsed = bytes, fault, t.Clock()-began
	ev.Blocked = ev.Elapsed
	t.emit(ev)
}

// A Start describes calls that were given together.
type Start struct {
	Group       *call.Group
	Began       time.Duration
	Nonblocking bool
}

// Pass tells of calls that have ended without a span: on the fast path, or refused with a fault.
func (t *Tracer) Pass(s Start, calls []call.Call, planOf func(i int) *plan.Plan, fault *call.Fault) {
	ev, elapsed := &t.passing, t.Clock()-s.Began
	for i := range calls {
		var p *plan.Plan
		if fault == nil {
			p = planOf(i)
		}
		t.describe(ev, s.Group, &calls[i], p, s.Began)
		ev.Nonblocking, ev.Fault, ev.Elapsed, ev.Blocked = s.Nonblocking, fault, elapsed, share(elapsed, len(calls))
		t.emit(ev)
	}
}

func share(d time.Duration, among int) time.Duration {
	if among == 1 {
		return d // a division is a good part of the cost of observing
	}
	return d / time.Duration(among)
}

func (t *Tracer) emit(ev *Event) {
	if ev.Fault != nil || ev.Peer == call.NoPeer && ev.Class != CollectiveCall {
		ev.Bytes = 0
	}
	for _, observe := range t.observers {
		observe(ev)
	}
}

// CountPeers starts the counters, for a job of so many ranks.
func (t *Tracer) CountPeers(ranks int) { t.peers = make([]PeerCounters, ranks) }

// Peers returns the counters by rank in the job, or nil.
func (t *Tracer) Peers() []PeerCounters { return t.peers }

// Sent counts a message to a rank of the job.
func (t *Tracer) Sent(to, bytes int) {
	if t.peers != nil {
		t.peers[to].Bytes += int64(bytes)
	}
}

// BeginIdle starts a time in which the program waits for a rank of the job, and nothing moves. The rank may be NoPeer.
func (t *Tracer) BeginIdle(peer int) { t.idleSince, t.idlePeer = t.Clock(), peer }

// EndIdle ends that time. If it had no peer, it goes to the sender of the span's message, once that is known.
func (t *Tracer) EndIdle(s *Span) {
	if length := t.Clock() - t.idleSince; t.idlePeer != call.NoPeer {
		t.peers[t.idlePeer].Waited += length
	} else {
		s.unattributed += length
	}
}
