package engine

import (
	"context"
	"time"
)

// A Request is a group of calls in progress.
type Request struct {
	team    *Team
	tasks   []*task
	pending int // tasks that have not finished
	index   int // in the engine's list
	fault   *Fault
	wake    chan struct{} // tells its waiter to look again
	watched bool          // a waiter is listening to wake

	group     *Group        // if it is a start of one
	crew      *crew         // if it has errands
	done      chan struct{} // if it is nonblocking, or has errands
	stopWatch func() bool   // of a nonblocking request's context
	grace     *time.Timer   // runs after a cancellation

	stall
	sighting
	waiters []*Request // stand-ins, which end when this or any other of theirs does

	buffered bool // it sends copied, and has no waiter
	copied   []byte
}

// Do runs calls together, or the group if that is not nil, and returns when all are over.
func (t *Team) Do(ctx context.Context, calls []Call, group *Group) *Fault {
	e := t.engine
	began := e.Clock()
	e.lock()
	e.tick()
	if group != nil {
		calls = group.calls
	}
	plans, fault := t.admit(ctx, calls, group)
	if fault != nil {
		if e.observers != nil {
			t.observePassing(calls, nil, began, false, fault)
		}
		e.rouse() // for what a sweep has left to do
		return t.leave(fault)
	}
	var s sprint
	if e.canSprint() && !t.wary() {
		if s = t.sprint(calls, plans, group); s.calls == len(calls) && len(e.active) == 0 {
			if e.observers != nil {
				t.observePassing(calls, plans, began, false, nil)
			}
			e.unlock()
			return nil
		}
	}
	r := e.spare.request()
	if r.team = t; e.observers != nil {
		r.observeStart(calls, plans, s.calls, began)
	}
	e.submit(r, calls[s.calls:], plans[s.calls:], group, s)
	if r.crew != nil {
		return t.doErrands(ctx, r)
	}
	e.await(ctx, r)
	if fault, r.fault, r.team = r.fault, nil, nil; t.fault == nil {
		e.spare.requests = append(e.spare.requests, r)
	}
	if len(calls) > 0 && calls[0].Kind == TryProbe {
		e.giveWay()
	}
	return t.leave(fault)
}

// Start is Do without the wait. The request is cancelled if ctx ends first.
func (t *Team) Start(ctx context.Context, calls []Call, group *Group) *Request {
	e := t.engine
	began := e.Clock()
	r := &Request{team: t, wake: make(chan struct{}, 1), done: make(chan struct{})}
	e.lock()
	defer e.unlock()
	if group != nil {
		calls = group.calls
	}
	plans, fault := t.admit(ctx, calls, group)
	if r.fault = fault; fault != nil {
		if e.observers != nil {
			t.observePassing(calls, nil, began, true, fault)
		}
		close(r.done)
		return r
	}
	if e.observers != nil {
		r.observeStart(calls, plans, 0, began)
	}
	e.submit(r, calls, plans, group, sprint{})
	e.watchContext(ctx, r)
	if r.crew != nil {
		launch(r.crew.runners)
	}
	e.rouse()
	r.exit()
	return r
}

// watchContext cancels a request when ctx ends, for a caller that does not look itself.
func (e *Engine) watchContext(ctx context.Context, r *Request) {
	if r.pending > 0 && ctx.Done() != nil {
		r.stopWatch = context.AfterFunc(ctx, func() {
			e.lock()
			defer e.unlock()
			e.cancel(ctx, r)
		})
	}
}

// submit starts admitted calls, the first from where a sprint left it.
func (e *Engine) submit(r *Request, calls []Call, plans []*plan, group *Group, s sprint) {
	e.enlist(r)
	if len(calls) == 0 {
		e.complete(r)
		return
	}
	if r.group = group; group != nil {
		group.active = true
	}
	for _, p := range plans {
		if p != nil && p.script != nil {
			for _, f := range p.script.first {
				f()
			}
		} else if p != nil && p.errand != nil && r.crew == nil {
			r.hireCrew(calls)
		}
	}
	r.pending = len(calls)
	skipped := s.calls
	for i := 0; i < len(calls) && e.fault == nil; i++ {
		var event *Event
		if len(r.events) > 0 {
			event = &r.events[len(r.events)-len(calls)+i]
		}
		e.startTask(r, &calls[i], plans[i], group.ordinal(skipped+i), event, s)
		s = sprint{}
	}
	e.startReady()
	if e.asleep {
		e.waiter.Wake()
	}
}

func (e *Engine) enlist(r *Request) {
	r.index, r.stillTicks, r.overheard = len(e.requests), 0, false
	r.team.requests++
	e.requests = append(e.requests, r)
}

// complete ends a request. From here on nothing touches its buffers, but for a runner that has yet to notice a failure.
func (e *Engine) complete(r *Request) {
	if len(r.events) > 0 {
		e.observeEnd(r)
	}
	if last := pop(&e.requests); last != r {
		e.requests[r.index], last.index = last, r.index
	}
	for len(r.tasks) > 0 {
		// After a failure, callers further up may still point into tasks.
		if t := pop(&r.tasks); r.team.fault == nil {
			e.spare.putTask(t)
		}
	}
	r.pending = 0
	r.team.requests--
	if r.group != nil {
		r.group.active, r.group = false, nil
	}
	if r.grace != nil {
		r.grace.Stop()
		r.grace = nil
	}
	if r.stopWatch != nil {
		r.stopWatch()
	}
	if r.buffered {
		e.endBuffered(r)
	}
	for len(r.waiters) > 0 {
		e.endStandIn(pop(&r.waiters))
	}
	for e.awaiting.head != nil {
		e.ready.push(e.awaiting.pop())
	}
	switch {
	case r.crew != nil:
		r.crew.disband()
		e.wokeOther = true
	case r.done != nil:
		close(r.done)
		e.wokeOther = true
	default:
		e.wakeFollower(r)
	}
	if e.asleep {
		e.waiter.Wake()
	}
}

// nameOf returns the name of the first call, to stand for them all.
func nameOf(calls []Call) string {
	if len(calls) == 0 {
		return "call"
	}
	return calls[0].Name()
}

// firstCollective returns the first of the calls that is a collective, or nil.
func firstCollective(calls []Call) *Call {
	for i := range calls {
		if calls[i].Collective != 0 {
			return &calls[i]
		}
	}
	return nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
