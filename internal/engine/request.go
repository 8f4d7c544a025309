package engine

import (
	"context"
	"slices"
	"time"
)

// A Request is a group of calls in progress.
type Request struct {
	engine  *Engine
	tasks   []*task
	pending int // tasks that have not finished
	index   int // in the engine's list
	fault   *Fault
	wake    chan struct{} // tells its waiter to look again
	watched bool          // a waiter is listening to wake

	group     *Group        // if it is a start of one
	done      chan struct{} // if it is nonblocking
	stopWatch func() bool   // of a nonblocking request's context
	grace     *time.Timer   // runs after a cancellation
}

// A Group is a set of calls checked once, to be started any number of times.
type Group struct {
	calls  []Call
	plans  []*plan
	active bool
}

// Prepare checks calls and returns them as a group. Other ranks take no part in it.
func (e *Engine) Prepare(calls []Call) (*Group, *Fault) {
	e.lock()
	defer e.unlock()
	if e.fault != nil {
		return nil, e.faultOf(calls)
	}
	plans, fault := e.check(calls)
	if fault != nil {
		return nil, fault
	}
	return &Group{calls: slices.Clone(calls), plans: slices.Clone(plans)}, nil
}

// Do runs calls together, or the group if that is not nil, and returns when all are over.
func (e *Engine) Do(ctx context.Context, calls []Call, group *Group) *Fault {
	e.lock()
	e.tick()
	if group != nil {
		calls = group.calls
	}
	plans, fault := e.admit(ctx, calls, group)
	if fault != nil {
		e.rouse() // for what a sweep has left to do
		return e.leave(fault)
	}
	var s sprint
	if e.canSprint() {
		if s = e.sprint(calls, plans); s.calls == len(calls) && len(e.active) == 0 {
			e.unlock()
			return nil
		}
	}
	r := e.spare.request()
	e.submit(r, calls[s.calls:], plans[s.calls:], group, s)
	e.await(ctx, r)
	fault, r.fault = r.fault, nil
	e.spare.requests = append(e.spare.requests, r)
	return e.leave(fault)
}

// Start is Do without the wait. The request is cancelled if ctx ends first.
func (e *Engine) Start(ctx context.Context, calls []Call, group *Group) *Request {
	r := &Request{engine: e, wake: make(chan struct{}, 1), done: make(chan struct{})}
	e.lock()
	defer e.unlock()
	if group != nil {
		calls = group.calls
	}
	plans, fault := e.admit(ctx, calls, group)
	if r.fault = fault; fault != nil {
		close(r.done)
		return r
	}
	e.submit(r, calls, plans, group, sprint{})
	if r.pending > 0 && ctx.Done() != nil {
		r.stopWatch = context.AfterFunc(ctx, func() {
			e.lock()
			defer e.unlock()
			e.cancel(ctx, r)
		})
	}
	e.rouse()
	return r
}

// Wait returns when a started request is over.
func (r *Request) Wait() *Fault {
	r.engine.lock()
	r.engine.await(context.Background(), r)
	return r.engine.leave(r.fault)
}

// Done returns a channel that is closed when a started request is over.
func (r *Request) Done() <-chan struct{} {
	e := r.engine
	e.lock()
	defer e.unlock()
	if r.pending > 0 {
		e.hurryHelper()
	}
	return r.done
}

// submit starts admitted calls, the first from where a sprint left it.
func (e *Engine) submit(r *Request, calls []Call, plans []*plan, group *Group, s sprint) {
	r.index = len(e.requests)
	e.requests = append(e.requests, r)
	if len(calls) == 0 {
		e.complete(r)
		return
	}
	if r.group = group; group != nil {
		group.active = true
	}
	r.pending = len(calls)
	for i := 0; i < len(calls) && e.fault == nil; i++ {
		e.startTask(r, &calls[i], plans[i], s)
		s = sprint{}
	}
	e.startReady()
	if e.asleep {
		e.waiter.Wake()
	}
}

// admit returns the plans of calls that may start.
func (e *Engine) admit(ctx context.Context, calls []Call, group *Group) (plans []*plan, fault *Fault) {
	switch {
	case e.fault != nil:
		return nil, e.faultOf(calls)
	case ctx == nil:
		fault = &Fault{Op: nameOf(calls), Peer: NoPeer, Err: invalid("the context is nil; pass context.Background()")}
	case group == nil:
		plans, fault = e.check(calls)
	case group.active:
		fault = &Fault{Op: nameOf(calls), Peer: NoPeer, Err: invalid("these prepared calls are still running; wait for them first")}
	default:
		plans = group.plans
	}
	if fault != nil {
		e.refuse(calls, fault)
	} else if ctx.Err() != nil {
		fault = e.cancelUnstarted(ctx, calls)
	}
	return plans, fault
}

// record notes the first thing to go wrong in a request.
func (r *Request) record(t *task, peer int, err error) {
	if r.fault == nil {
		r.fault = &Fault{Op: t.call.name(), Peer: peer, Err: err}
	}
}

// complete ends a request. From here on nothing touches its buffers.
func (e *Engine) complete(r *Request) {
	if last := pop(&e.requests); last != r {
		e.requests[r.index], last.index = last, r.index
	}
	for len(r.tasks) > 0 {
		// After a failure the peers still point into tasks, but nothing runs again.
		if t := pop(&r.tasks); e.fault == nil {
			e.spare.putTask(t)
		}
	}
	r.pending = 0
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
	if r.done != nil {
		close(r.done)
		e.wokeOther = true
	} else if r.watched {
		signal(r.wake)
		e.wokeOther = true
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
	return calls[0].name()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
