package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/engine/trace"
)

// Do runs calls together, or a persistent request if that is not nil, and returns when all are over.
func (c *Comm) Do(ctx context.Context, calls []call.Call, persistent *Persistent) *call.Fault {
	if persistent != nil {
		calls = persistent.calls
	}
	if fault := c.run(ctx, calls, persistent, nil); fault != nil {
		return c.report(fault)
	}
	if len(calls) > 0 && calls[0].Kind == call.TryProbe {
		c.GiveWay()
	}
	return nil
}

// Start is Do without the wait. The request is cancelled if ctx ends first.
func (c *Comm) Start(ctx context.Context, calls []call.Call, persistent *Persistent) (h Handle) {
	if persistent != nil {
		calls = persistent.calls
	}
	h.engine = c.engine
	c.run(ctx, calls, persistent, &h)
	return h
}

// A group is the state of calls that were given together, on their way to starting.
// The calls themselves go beside it: in here, they would escape to the heap on every Do.
type group struct {
	checked    []checked
	persistent *Persistent // or nil
	began      time.Duration
	fast       fastPath
}

func (g *group) planOf(i int) *plan.Plan { return g.checked[i].plan }

// run is the way of every call. started is nil for a blocking one. It takes the lock.
func (c *Comm) run(ctx context.Context, calls []call.Call, persistent *Persistent, started *Handle) (fault *call.Fault) {
	e := c.engine
	var g group
	g.persistent, g.began = persistent, e.tracer.Clock()
	if newcomer := c.order.isNewcomer(calls); newcomer || !e.driver.TryLock() {
		c.order.queue(calls, newcomer, e.driver.Lock)
	}
	returned := false
	defer e.driver.UnlockAfter(&returned)

	e.driver.Tick()
	defers := started != nil && e.deferred.takesAtOnce(calls) && c.mayGoFast()
	if e.deferred.any() && !defers && (len(calls) != 1 || calls[0].Kind != call.Send || !isPlain(&calls[0])) {
		e.deferred.submit()
	}
	repeated := c.admitRepeat(ctx, calls, &g)
	if repeated == nil {
		fault = c.admit(ctx, calls, &g)
	}
	over, fast := fault != nil, fault == nil && c.mayGoFast()
	if fast && !defers {
		if repeated == nil || repeated.Direct == nil {
			over = g.fast.run(ctx, c, calls, &g, started == nil)
		} else if g.fast.collective(c, &calls[0], repeated, 0, started == nil) == p2p.Finished {
			over, g.fast.calls = true, 1
		}
		if over && c.order.contended() && c.order.check(c, calls) {
			e.driver.Settle()
			fault = c.faultOf(nameOf(calls))
		}
	}
	switch {
	case over && fault == nil && !e.tracer.On() && !e.hasTasks():
	case over:
		c.endAtOnce(ctx, calls, &g, started, fault)
	case started != nil:
		r := e.executor.newRequest(c, true)
		started.request, started.successes = r, r.successes.Load()
		if !fast || !e.deferred.add(ctx, r, calls, &g) {
			r.submit(ctx, calls, &g)
			r.watchContext()
			e.tracer.Exit(&r.span)
		}
		e.driver.Wake()
	default:
		fault = c.doByTasks(ctx, calls, &g)
	}
	returned = true
	return fault
}

// endAtOnce is for calls that were refused, or have finished on the fast path.
func (c *Comm) endAtOnce(ctx context.Context, calls []call.Call, g *group, started *Handle, fault *call.Fault) {
	e := c.engine
	if e.tracer.On() {
		e.tracer.Pass(trace.Start{Group: &c.Group, Began: g.began, Nonblocking: started != nil}, calls, g.planOf, fault)
	}
	if fault != nil && g.persistent == nil {
		clear(g.checked)
	}
	if e.hasTasks() {
		e.driver.Assist()
	}
	if started != nil && fault != nil {
		r := &Request{comm: c, started: true, fault: fault}
		started.request = r
		r.release()
		if ctx == nil || ctx.Err() == nil || slices.ContainsFunc(calls, func(c call.Call) bool { return c.Kind == call.Send }) {
			r.keepUnclaimed()
		}
	}
}

// doByTasks is a blocking call from where the fast path has stopped.
func (c *Comm) doByTasks(ctx context.Context, calls []call.Call, g *group) (fault *call.Fault) {
	r := c.engine.executor.newRequest(c, false)
	if firstOrdered(calls) != nil {
		c.order.blocking = r
	}
	r.submit(ctx, calls, g)
	r.await(ctx)
	fault, r.fault = r.fault, nil
	c.engine.executor.requests.Put(r, maxSpareRequests)
	return fault
}

// admitRepeat is a quick admit for the usual case: one plain collective, like one that has lately been found valid.
// It returns the plan, or nil if admit is needed.
func (c *Comm) admitRepeat(ctx context.Context, calls []call.Call, g *group) *plan.Plan {
	if len(calls) != 1 || g.persistent != nil || c.order.blocking != nil || c.order.contended() || ctx == nil || ctx.Err() != nil {
		return nil
	}
	p, e := c.planner.Recent(&calls[0]), c.engine
	if p == nil || c.status.halted || c.status.leaving || e.driver.Settle() {
		return nil
	}
	g.checked = e.checker.results[:1]
	g.checked[0].plan = p
	return p
}

// admit checks a group and begins its operations, or returns why it cannot start.
func (c *Comm) admit(ctx context.Context, calls []call.Call, g *group) (fault *call.Fault) {
	e := c.engine
	if (c.order.blocking != nil || c.order.contended()) && !c.status.leaving {
		c.order.check(c, calls)
	}
	var buffers, looks, extras bool
	for i := range calls {
		c := &calls[i]
		buffers, looks, extras = buffers || c.Mode == call.Buffered, looks || c.Kind == call.TryProbe, extras || c.Extra != nil
	}
	if looks || buffers && c.buffer.used > 0 {
		e.catchUp()
	}
	e.driver.Settle()

	switch {
	case c.status.halted || c.status.leaving:
		return c.faultOf(nameOf(calls))
	case ctx == nil:
		fault = nilContext(nameOf(calls))
	case g.persistent == nil:
		g.checked, fault = e.checker.check(c, calls)
	default:
		g.checked, fault = g.persistent.ready(c)
	}
	if buffers && fault == nil {
		fault = c.buffer.checkRoom(calls, g)
	}
	if fault == nil && ctx.Err() != nil {
		if i := slices.IndexFunc(calls, func(c call.Call) bool { return c.Collective != 0 }); i >= 0 {
			c.failCancelled(ctx, calls[i].Title())
			e.driver.Settle()
		}
		return c.status.fatal(&call.Fault{Op: nameOf(calls), Peer: call.NoPeer, Err: call.Cancelled(ctx, call.NoPeer)})
	}
	if fault == nil && (extras || len(calls) > 1) { // a plain call alone has no operation
		fault = g.begin(c, calls)
	}
	if fault != nil {
		c.absences.refuse(c, calls, fault)
		e.driver.Settle()
		fault = c.status.fatal(fault)
	}
	return fault
}

// begin readies the runs of all operations of the group, or of none.
func (g *group) begin(c *Comm, calls []call.Call) *call.Fault {
	seq := c.nextSeq
	for i := range calls {
		if ch := &g.checked[i]; ch.program != nil {
			var err error
			if ch.run, err = ch.program.Begin(calls[i], operand{c}, seq); err != nil {
				for _, earlier := range g.checked[:i] {
					if earlier.run != nil {
						earlier.run.End()
					}
				}
				return &call.Fault{Op: calls[i].Name(), Peer: call.NoPeer, Err: err}
			}
		}
		if calls[i].Ordered() {
			seq++
		}
	}
	return nil
}

func nilContext(op string) *call.Fault {
	return &call.Fault{Op: op, Peer: call.NoPeer, Err: call.Invalid("the context is nil; pass context.Background()")}
}

// nameOf returns the name of the first call, to stand for them all.
func nameOf(calls []call.Call) string {
	if len(calls) == 0 {
		return "call"
	}
	return calls[0].Name()
}

// firstOrdered returns the first of the calls that is a collective with no key, or nil.
func firstOrdered(calls []call.Call) *call.Call {
	for i := range calls {
		if calls[i].Ordered() {
			return &calls[i]
		}
	}
	return nil
}
