package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/engine/progress"
	"github.com/tutti/tutti/internal/engine/trace"
)

// A Request is a group of calls in progress. Once it is over, nothing touches its buffers.
type Request struct {
	comm       *Comm
	node       list.Node[*Request] // in the communicator's list, until the engine is through with it
	serial     uint64              // 0 from then on
	ctx        context.Context
	tasks      []*task
	finished   int // calls that the fast path had finished, and that have no task
	pending    int // tasks that are not over
	runs       []call.Run
	threads    []*thread // of operations; the request is not over before they are
	persistent *Persistent
	fault      *call.Fault

	latch     progress.Latch
	any       []*anyWait
	waiters   int           // in Wait
	successes atomic.Uint64 // as a started request, after each of which it may be reused
	failed    atomic.Bool   // it is over, and is never reused
	done      chan struct{} // nil until it is asked for
	cancel    cancellation
	watch     diag.Watch
	span      trace.Span
	started   bool // by Start
	buffered  bool // it is the copy of a buffered send, and nobody waits for it
	awaited   bool // the program has come to wait for it, or polls it
	claimed   bool // its fault has been returned
}

// enlist puts the request into the engine, to wait for so many tasks.
func (r *Request) enlist(ctx context.Context, tasks int) {
	c, e := r.comm, r.comm.engine
	e.executor.serial++
	r.serial, r.ctx, r.pending, r.watch, r.awaited = e.executor.serial, ctx, tasks, diag.Watch{}, false
	c.requests.Push(&r.node, r)
	c.count.add(r, 1)
	e.comms.requests.add(r, 1)
}

func (r *Request) adopt(g *group) {
	r.finished, r.persistent = g.fast.calls, g.persistent
	if r.persistent != nil {
		r.persistent.active = true
	}
}

// submit starts an admitted group, from where the fast path has left it.
func (r *Request) submit(ctx context.Context, calls []call.Call, g *group) {
	c, e, x := r.comm, r.comm.engine, &r.comm.engine.executor
	r.enlist(ctx, len(calls)-g.fast.calls)
	r.adopt(g)
	if e.tracer.On() {
		e.tracer.Begin(&r.span, trace.Start{Group: &c.Group, Began: g.began, Nonblocking: r.started}, calls, g.planOf)
		for i := range r.finished {
			r.span.Event(i).Succeed()
		}
	}
	for i := range g.checked {
		if run := g.checked[i].run; run != nil {
			r.runs = append(r.runs, run)
		}
	}
	operations := len(r.runs) > 0
	if len(calls) == 0 {
		r.complete()
	}
	for i := g.fast.calls; i < len(calls); i++ {
		x.start(r, &calls[i], &g.checked[i], g.fast.headStart(i, x.scratch))
	}
	if operations && g.persistent == nil {
		clear(g.checked)
	}
	e.deferred.submit() // only a send gets here ahead of those
	x.runReady()
	e.driver.Interrupt()
}

// await returns when the request is over.
func (r *Request) await(ctx context.Context) {
	d := r.comm.engine.driver
	r.awaited = true
	d.Await(ctx, &r.latch, r.idleTimer())
	if !r.latch.IsOpen() {
		r.onContextEnded(ctx)
		d.Await(context.Background(), &r.latch, r.idleTimer()) // what could not be withdrawn ends within the grace period
	}
}

// complete takes a request out of the engine, once its steps are over or aborted.
func (r *Request) complete() {
	c, e := r.comm, r.comm.engine
	if r.fault != nil && c.status.fault == nil {
		r.explainPartial()
	}
	for _, w := range r.any {
		if !w.latch.IsOpen() {
			r.span.Enter(w.since) // the request that ends a wait for several has all of its time
		}
	}
	e.tracer.End(&r.span, r.fault) // first, since an observer may end the goroutine
	if r.buffered {
		c.buffer.finish(r)
	}
	r.node.Remove()
	c.count.add(r, -1)
	e.comms.requests.add(r, -1)
	r.serial, r.pending, r.ctx = 0, 0, nil
	r.cancel.stop()
	if c.order.blocking == r {
		c.order.blocking = nil
	}
	for _, t := range r.tasks {
		if c.status.fault == nil { // after a failure, a thread may still point into it
			e.executor.recycle(t)
		}
	}
	clear(r.tasks)
	r.tasks = r.tasks[:0]
	for _, t := range r.threads {
		t.wake()
	}
	if len(r.threads) == 0 {
		r.release()
	}
	c.checkDrains()
	e.world.checkDrains()
	if c.status.lingering && c.count.total() == 0 {
		c.fail(call.NoPeer, call.ErrClosed, nil)
	}
}

// release gives the buffers back to the caller.
func (r *Request) release() {
	d := r.comm.engine.driver
	for _, run := range r.runs {
		run.End()
	}
	clear(r.runs)
	r.runs = r.runs[:0]
	if r.persistent != nil {
		r.persistent.active, r.persistent = false, nil
	}
	switch {
	case !r.started:
	case r.fault == nil:
		r.successes.Add(1)
	default:
		r.failed.Store(true)
	}
	if r.done != nil {
		close(r.done)
		r.done = nil
		d.Woke()
	}
	for _, w := range r.any {
		d.Open(&w.latch)
	}
	d.Open(&r.latch)
	r.recycle()
}

// recycle keeps a started request for another call, if it has succeeded and no goroutine is still waiting on it.
func (r *Request) recycle() {
	if r.started && r.fault == nil && r.waiters+len(r.any) == 0 {
		r.comm.engine.executor.requests.Put(r, maxSpareRequests)
	}
}

// explainPartial completes the fault of a request that has left its communicator usable.
func (r *Request) explainPartial() {
	// Making a group again would repeat those of its calls that have had their effect.
	if r.finished > 0 || slices.ContainsFunc(r.tasks, func(t *task) bool { return t.hasEffect() && (!t.failed || r.cancel.withdrew) }) {
		r.fault.Partial = true
		for i := range r.finished + len(r.tasks) {
			if i < r.finished || !r.tasks[i-r.finished].failed {
				r.fault.Done = append(r.fault.Done, i)
			}
		}
	}
	// A receive that has found no message has lost none.
	if r.started && slices.ContainsFunc(r.tasks, func(t *task) bool { return t.failed && (t.call.Kind == call.Send || !t.withdrawn) }) {
		r.keepUnclaimed()
	}
}

// keepUnclaimed notes a started request that has failed, in case the program never asks how it ended.
func (r *Request) keepUnclaimed() {
	c := r.comm
	c.unclaimed = slices.DeleteFunc(c.unclaimed, func(r *Request) bool { return r.claimed })
	if !c.status.halted && len(c.unclaimed) < maxWarnings {
		c.unclaimed = append(c.unclaimed, r)
	}
}

// find returns the first task that is not over and that fits, or nil.
func (r *Request) find(fits func(*task) bool) *task {
	for _, t := range r.tasks {
		if !t.over && fits(t) {
			return t
		}
	}
	return nil
}

// collective returns the first collective that is under way or, failing that, waiting for its key. It may return nil.
func (r *Request) collective() *task {
	return cmp.Or(r.find(func(t *task) bool { return t.isCollective() && !t.isPending() }), r.find((*task).isCollective))
}

// name returns that of the first call that is not over.
func (r *Request) name() string {
	if t := r.find(func(*task) bool { return true }); t != nil {
		return t.name()
	}
	return "call"
}
