package engine

import (
	"context"
	"slices"
	"time"
)

// A Request is a group of calls in progress.
type Request struct {
	team     *Team
	tasks    []*task
	ctx      context.Context // until it is over
	sprinted int             // calls that were over before it began, and have no task
	pending  int             // tasks that have not finished
	index    int             // in the engine's list
	fault    *Fault
	wake     chan struct{} // tells its waiter to look again
	watched  bool          // a waiter is listening to wake

	group     *Group        // if it is a start of one
	crew      *crew         // if it has errands
	done      chan struct{} // if it is nonblocking, or has errands
	stopWatch func() bool   // of a nonblocking request's context
	grace     *time.Timer   // runs after a cancellation

	started bool // by Start
	claimed bool // its fault has been returned

	stall
	sighting
	waiters []*Request // stand-ins, which end when this or any other of theirs does

	buffered bool // it sends copied, and has no waiter
	copied   []byte
}

// Do runs calls together, or the group if that is not nil, and returns when all are over.
func (t *Team) Do(ctx context.Context, calls []Call, group *Group) *Fault {
	errands, fault := t.do(ctx, calls, group)
	switch {
	case errands != nil:
		return errands.runErrands()
	case fault != nil:
		return t.report(fault)
	}
	return nil
}

// do returns the calls' fault, or else their request if it has errands, which run without the lock.
func (t *Team) do(ctx context.Context, calls []Call, group *Group) (errands *Request, fault *Fault) {
	e := t.engine
	began := e.Clock()
	if group != nil {
		calls = group.calls
	}
	t.lockFor(calls)
	returned := false
	defer e.unlockOrFail(&returned)
	e.tick()
	plans, fault := t.admit(ctx, calls, group)
	var s sprint
	over := fault != nil
	if over {
		e.rouse() // for what a sweep has left to do
	} else if e.canSprint() && !t.wary() {
		s = t.sprint(ctx, calls, plans, group)
		over = s.calls == len(calls) && len(e.active) == 0
		if over && t.entering.Load() > 0 {
			fault = t.checkOvertaken(calls)
		}
	}
	if !over {
		errands, fault = t.doByTasks(ctx, calls, plans, group, s, began)
	} else if e.observers != nil {
		t.observePassing(calls, plans, began, false, fault)
	}
	returned = true
	return errands, fault
}

// doByTasks is do from where a sprint has stopped.
func (t *Team) doByTasks(ctx context.Context, calls []Call, plans []*plan, group *Group, s sprint, began time.Duration) (_ *Request, fault *Fault) {
	e := t.engine
	r := e.spare.request()
	r.team, r.ctx = t, ctx
	if e.observers != nil {
		r.observeStart(calls, plans, s.calls, began)
	}
	if firstCollective(calls) != nil {
		t.blocking = r
	}
	e.submit(r, calls[s.calls:], plans[s.calls:], group, s)
	if r.crew != nil {
		e.watchContext(r)
		r.awaited = true
		if r.pending > 1 || len(e.requests) > 1 {
			e.rouse()
		}
		r.crew.unlaunched = r.crew.runners
		return r, nil
	}
	e.await(ctx, r)
	fault, r.fault, r.team = r.fault, nil, nil
	if t.fault == nil {
		e.spare.requests = append(e.spare.requests, r)
	}
	if len(calls) > 0 && calls[0].Kind == TryProbe {
		e.giveWay()
	}
	return nil, fault
}

// Start is Do without the wait. The request is cancelled if ctx ends first.
func (t *Team) Start(ctx context.Context, calls []Call, group *Group) *Request {
	began := t.engine.Clock()
	if group != nil {
		calls = group.calls
	}
	r := &Request{team: t, started: true, wake: make(chan struct{}, 1), done: make(chan struct{})}
	t.lockFor(calls)
	returned := false
	defer t.engine.unlockOrFail(&returned)
	t.start(ctx, r, calls, group, began)
	returned = true
	return r
}

func (t *Team) start(ctx context.Context, r *Request, calls []Call, group *Group, began time.Duration) {
	e := t.engine
	plans, fault := t.admit(ctx, calls, group)
	r.fault = fault
	if fault != nil {
		if e.observers != nil {
			t.observePassing(calls, nil, began, true, fault)
		}
		if ctx == nil || ctx.Err() == nil || slices.ContainsFunc(calls, func(c Call) bool { return c.Kind == Send }) {
			t.keepUnclaimed(r)
		}
		close(r.done)
		return
	}
	r.ctx = ctx
	if e.observers != nil {
		r.observeStart(calls, plans, 0, began)
	}
	e.submit(r, calls, plans, group, sprint{})
	e.watchContext(r)
	if r.crew != nil {
		launch(r.crew.runners)
	}
	e.rouse()
	r.exit()
}

// watchContext cancels a request when its context ends, for a caller that does not look itself.
func (e *Engine) watchContext(r *Request) {
	if ctx := r.ctx; r.pending > 0 && ctx.Done() != nil {
		r.stopWatch = context.AfterFunc(ctx, func() { e.locked(func() { e.cancel(ctx, r) }) })
	}
}

// submit starts admitted calls, the first from where a sprint left it.
func (e *Engine) submit(r *Request, calls []Call, plans []*plan, group *Group, s sprint) {
	e.enlist(r)
	r.sprinted = s.calls
	if len(calls) == 0 {
		e.complete(r)
		return
	}
	r.group = group
	if group != nil {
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
	for i := 0; i < len(calls) && e.fault == nil; i++ {
		var event *Event
		if len(r.events) > 0 {
			event = &r.events[len(r.events)-len(calls)+i]
		}
		e.startTask(r, &calls[i], plans[i], group.ordinal(r.sprinted+i), event, s)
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
	if r.fault != nil && r.team.fault == nil {
		r.settleFault()
	}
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
	r.pending, r.ctx = 0, nil
	r.team.requests--
	if r.team.blocking == r {
		r.team.blocking = nil
	}
	if r.group != nil {
		r.group.active, r.group = false, nil
	}
	if r.grace != nil {
		r.grace.Stop()
		r.grace = nil
	}
	if r.stopWatch != nil {
		r.stopWatch()
		r.stopWatch = nil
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
