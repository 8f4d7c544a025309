package engine

import (
	"fmt"
	"time"
)

// observing is an engine's state for its observers.
type observing struct {
	observers []func(*Event) // fixed before the program has the engine
	epoch     time.Time
	passing   Event // for a call that needs no request
	panicked  bool
	regions
	dealings []Dealing // by rank; nil unless they are counted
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
	e.locked(func() {
		ev := &e.passing
		t.open(ev, call, began, peer)
		ev.Bytes, ev.Fault, ev.Elapsed = bytes, fault, e.Clock()-began
		ev.Blocked = ev.Elapsed
		e.emit(ev)
	})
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

func partOf(d time.Duration, among int) time.Duration {
	if among == 1 {
		return d // a division is a good part of the cost of observing
	}
	return d / time.Duration(among)
}

func (e *Engine) emit(ev *Event) {
	if ev.Fault != nil || ev.Peer == NoPeer && ev.Class != CollectiveCall {
		ev.Bytes = 0
	}
	if ev.Team.fault == nil {
		e.notify(ev)
		return
	}
	// The ending of a stopped team's requests must run its course, even if an observer ends its goroutine.
	returned := make(chan bool, 1)
	go func() {
		defer close(returned)
		e.notify(ev)
		returned <- true
	}()
	if !<-returned {
		e.failForObserver("ended its goroutine")
	}
}

func (e *Engine) notify(ev *Event) {
	defer func() {
		if value := recover(); value != nil {
			e.failForObserver(fmt.Sprint("panicked: ", value))
		}
	}()
	e.runUserCode(func() {
		for _, observe := range e.observers {
			observe(ev)
		}
	})
}

// failForObserver leaves the failing to another goroutine, since this one is in the midst of ending a request.
func (e *Engine) failForObserver(what string) {
	if !e.panicked {
		e.panicked = true
		go e.locked(func() {
			e.world.failAll(Notice{Culprit: e.Rank, Class: GaveUp, Text: fmt.Sprintf("rank %d aborted it: its observer %s", e.Rank, what)})
		})
	}
}
