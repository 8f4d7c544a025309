package engine

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

// An Event is one of the program's calls that is over, or a region that has ended. Package comm documents it.
type Event struct {
	Call, Algorithm, Region string
	Class                   CallClass
	Nonblocking             bool
	Rank, Peer              int // in the job
	Size, Tag, Bytes        int
	Start                   time.Duration // after the engine's Epoch
	Elapsed, Blocked        time.Duration
	Fault                   *Fault
	Team                    *Team

	collective sched.Collective
	matched    bool // a receive or probe has its message
	done       bool
}

// A CallClass is the kind of an event.
type CallClass uint8

// The classes.
const (
	OtherCall CallClass = iota
	CollectiveCall
	SendCall
	ReceiveCall
	RegionEnd
)

func (c CallClass) String() string {
	if c > RegionEnd {
		return fmt.Sprintf("EventKind(%d)", uint8(c))
	}
	return [...]string{"other", "collective", "send", "receive", "region"}[c]
}

// observing is an engine's state for its observers.
type observing struct {
	observers []func(*Event) // fixed before the program has the engine
	epoch     time.Time
	passing   Event // for a call that needs no request
	panicked  bool
	regions
	dealings []Dealing // by rank; nil unless they are counted
}

// sighting is a request's state for the observers.
type sighting struct {
	events   []Event       // one for each call; empty if there are no observers
	since    time.Duration // when the program began to wait for it, if it does
	blocked  time.Duration // before that
	unblamed time.Duration // idle time for which no peer is known yet
}

// Observe adds an observer, before the program has the engine. It runs under the lock, and must not keep the event.
func (e *Engine) Observe(observer func(*Event)) {
	e.lock()
	defer e.unlock()
	if e.observers == nil {
		e.epoch = time.Now()
	}
	e.observers = append(e.observers, observer)
}

// Epoch returns when the first observer was added.
func (e *Engine) Epoch() time.Time { return e.epoch }

// Clock returns the time since then, or 0 if there are no observers.
func (e *Engine) Clock() time.Duration {
	if e.observers == nil {
		return 0
	}
	return time.Since(e.epoch)
}

// Note tells the observers of a call that has just ended, and that the engine has not run as one. The peer is a rank of t.
func (t *Team) Note(call string, began time.Duration, peer, bytes int, fault *Fault) {
	e := t.engine
	if e.observers == nil {
		return
	}
	e.lock()
	defer e.unlock()
	ev := &e.passing
	t.open(ev, call, began, peer)
	ev.Bytes, ev.Fault, ev.Elapsed = bytes, fault, e.Clock()-began
	ev.Blocked = ev.Elapsed
	e.emit(ev)
}

// open goes field by field, since a literal would be built aside and then copied.
func (t *Team) open(ev *Event, call string, began time.Duration, peer int) {
	e := t.engine
	ev.Call, ev.Algorithm, ev.Region, ev.Class, ev.Nonblocking = call, "", e.regionPath(), OtherCall, false
	ev.Rank, ev.Peer, ev.Size, ev.Tag, ev.Bytes = e.Rank, NoPeer, t.Size, 0, 0
	ev.Start, ev.Fault, ev.Team = began, nil, t
	ev.collective, ev.matched, ev.done = 0, false, false
	if peer >= 0 && peer < t.Size {
		ev.Peer = t.JobRank(peer)
	}
}

// sight fills in what is known of a call as it starts. Its plan may be nil.
func (t *Team) sight(ev *Event, c *Call, p *plan, began time.Duration) {
	peer := c.Peer
	if c.Collective != 0 && !c.Collective.Rooted() {
		peer = NoPeer
	}
	switch t.open(ev, c.Name(), began, peer); {
	case c.Collective != 0:
		ev.Class, ev.collective = CollectiveCall, c.Collective
		if ev.measure(c); p != nil && p.errand != nil {
			ev.Algorithm = "device"
		} else if p != nil {
			ev.Algorithm = p.algorithm
		}
	case c.Kind == Send:
		ev.Class, ev.Tag, ev.Bytes = SendCall, c.Tag, len(c.Src)
	case c.Kind == Recv:
		ev.Class, ev.Tag, ev.Bytes = ReceiveCall, c.Tag, len(c.Dst) // a sprint takes no other length, and reports none
	case c.Kind == detach:
		ev.Call = "send buffer"
	case c.Kind < detach:
		ev.Tag = c.Tag
	}
}

// measure sets the bytes of a collective: this rank's source or, where only the root has one, its destination.
func (ev *Event) measure(c *Call) {
	switch _, parted := c.Parted(); {
	case c.Extra != nil && c.Extra.Name != "":
		ev.collective = 0 // its arguments are the library's
	case c.Collective == sched.Broadcast || c.Collective == sched.Scatter:
		ev.Bytes = len(c.Dst)
	case parted:
		ev.Bytes = 0
		for _, part := range c.Extra.SrcParts {
			ev.Bytes += len(part)
		}
	default:
		ev.Bytes = len(c.Src)
	}
}

// seeStage looks at a stage of a script. The last that is of the whole's kind moves the data, as the layouts have cut it.
func (ev *Event) seeStage(c *Call, p *plan) {
	switch {
	case c.Kind == Send:
		ev.Bytes = len(c.Src)
	case p == nil:
	case c.Collective == ev.collective:
		ev.measure(c)
		ev.Algorithm = p.algorithm
	case ev.Algorithm == "":
		ev.Algorithm = p.algorithm
	}
}

// seeMessage looks at what a receive or probe has found. What an errand hears after that is its own affair.
func (ev *Event) seeMessage(from, tag, bytes int) {
	if !ev.matched && ev.Class != SendCall && ev.Class != CollectiveCall {
		ev.matched, ev.Peer, ev.Tag, ev.Bytes = true, from, tag, bytes
	}
}

// observePassing tells of calls that have ended without a request: in a sprint, or refused with that fault.
func (t *Team) observePassing(calls []Call, plans []*plan, began time.Duration, nonblocking bool, fault *Fault) {
	e := t.engine
	ev, elapsed := &e.passing, e.Clock()-began
	for i := range calls {
		var p *plan
		if fault == nil {
			p = plans[i]
		}
		if calls[i].Kind == linger {
			continue
		}
		t.sight(ev, &calls[i], p, began)
		ev.Nonblocking, ev.Fault, ev.Elapsed, ev.Blocked = nonblocking, fault, elapsed, partOf(elapsed, len(calls))
		e.emit(ev)
	}
}

// observeStart gives a request its events. A sprint has finished the first of the calls.
func (r *Request) observeStart(calls []Call, plans []*plan, finished int, began time.Duration) {
	if len(calls) == 0 || calls[0].Kind == linger {
		return
	}
	r.since, r.blocked, r.unblamed = began, 0, 0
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
		if ev.Elapsed, ev.Blocked = now-ev.Start, partOf(r.blocked, len(r.events)); !ev.done {
			ev.Fault = r.fault
		}
		if ev.matched && r.unblamed > 0 {
			e.dealings[ev.Peer].Waited += r.unblamed
			r.unblamed = 0
		}
		e.emit(ev)
	}
	r.events = r.events[:0]
}

func partOf(d time.Duration, among int) time.Duration {
	if among == 1 {
		return d // a division is a good part of the cost of observing
	}
	return d / time.Duration(among)
}

func (e *Engine) emit(ev *Event) {
	defer e.abortOnPanic()
	if ev.Fault != nil || ev.Peer == NoPeer && ev.Class != CollectiveCall {
		ev.Bytes = 0
	}
	for _, observe := range e.observers {
		observe(ev)
	}
}

// abortOnPanic leaves the failing to another goroutine, since this one is in the midst of ending a request.
func (e *Engine) abortOnPanic() {
	if value := recover(); value != nil && !e.panicked {
		e.panicked = true
		go e.world.Abort(fmt.Errorf("its observer panicked: %v", value))
	}
}
