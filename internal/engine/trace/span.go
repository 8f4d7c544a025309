package trace

import (
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
)

// A Span is the trace state of a request. It is empty unless there are observers.
type Span struct {
	events       []Event       // one for each call
	waiting      bool          // the program is held up by the request
	since        time.Duration // from then on
	blocked      time.Duration // before that
	unattributed time.Duration // idle time for which no peer is known yet
}

// Begin gives a span its events. The program counts as held up from the start.
func (t *Tracer) Begin(span *Span, s Start, calls []call.Call, planOf func(i int) *plan.Plan) {
	*span = Span{events: span.events, waiting: true, since: s.Began}
	span.events = append(span.events, make([]Event, len(calls))...)
	for i := range calls {
		t.describe(&span.events[i], s.Group, &calls[i], planOf(i), s.Began)
		span.events[i].Nonblocking = s.Nonblocking
	}
}

// Event returns that of call i, or nil.
func (s *Span) Event(i int) *Event {
	if len(s.events) == 0 {
		return nil
	}
	return &s.events[i]
}

// Enter starts to count the program's time against a span from a moment on, and reports whether it is the first to.
func (s *Span) Enter(since time.Duration) bool {
	first := !s.waiting
	if first {
		s.waiting, s.since = true, since
	}
	return first
}

// Exit stops that count.
func (t *Tracer) Exit(s *Span) {
	if len(s.events) > 0 && s.waiting {
		s.blocked += t.Clock() - s.since
	}
	s.waiting = false
}

// End tells of the calls of a request that is over. The span keeps its memory for its next Begin.
func (t *Tracer) End(s *Span, fault *call.Fault) {
	if len(s.events) == 0 {
		return
	}
	now, blocked := t.Clock(), s.blocked
	if s.waiting {
		blocked += now - s.since
	}
	for i := range s.events {
		ev := &s.events[i]
		ev.Elapsed, ev.Blocked = now-ev.Start, share(blocked, len(s.events))
		if !ev.succeeded {
			ev.Fault = fault
		}
		if ev.matched && s.unattributed > 0 {
			t.peers[ev.Peer].Waited += s.unattributed
			s.unattributed = 0
		}
		t.emit(ev)
	}
	s.events = s.events[:0]
}
