package engine

import "time"

// sighting is a request's state for the observers.
type sighting struct {
	events   []Event       // one for each call; empty if there are no observers
	since    time.Duration // when the program began to wait for it, if it does
	blocked  time.Duration // before that
	unblamed time.Duration // idle time for which no peer is known yet
}

// observeStart gives a request its events. A sprint has finished the first of the calls.
func (r *Request) observeStart(calls []Call, plans []*plan, finished int, began time.Duration) {
	if len(calls) == 0 || calls[0].Kind == linger {
		return
	}
	r.since, r.blocked, r.unblamed = began, 0, 0
	if spare := &r.team.engine.spare.events; r.events == nil && len(*spare) > 0 {
		r.events = pop(spare)
	}
	r.events = append(r.events, make([]Event, len(calls))...)
	for i := range calls {
		ev := &r.events[i]
		r.team.sight(ev, &calls[i], plans[i], began)
		ev.Nonblocking, ev.done = r.done != nil, i < finished
	}
}

// enter starts to count the program's time against a request, and reports whether it is the first to.
func (r *Request) enter() bool {
	first := len(r.events) > 0 && r.since == 0
	if first {
		r.since = r.team.engine.Clock()
	}
	return first
}

// exit stops that count.
func (r *Request) exit() {
	if len(r.events) > 0 {
		r.blocked, r.since = r.blocked+r.team.engine.Clock()-r.since, 0
	}
}

// observeEnd tells of the calls of a request that is over.
func (e *Engine) observeEnd(r *Request) {
	now := e.Clock()
	if r.since != 0 {
		r.blocked += now - r.since
	}
	for _, standIn := range r.waiters {
		if standIn.since != 0 { // the request that ends a wait for several has all of it
			r.blocked, standIn.since = r.blocked+now-standIn.since, 0
		}
	}
	for i := range r.events {
		ev := &r.events[i]
		ev.Elapsed, ev.Blocked = now-ev.Start, partOf(r.blocked, len(r.events))
		if !ev.done {
			ev.Fault = r.fault
		}
		if ev.matched && r.unblamed > 0 {
			e.dealings[ev.Peer].Waited += r.unblamed
			r.unblamed = 0
		}
		e.emit(ev)
	}
	// A nonblocking request is not used again. After a failure, callers further up may still point into its events.
	r.events = r.events[:0]
	if r.done != nil && r.team.fault == nil && len(e.spare.events) < maxSpareEvents {
		e.spare.events, r.events = append(e.spare.events, r.events), nil
	}
}
