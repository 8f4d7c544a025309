package engine

import (
	"context"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/sched"
)

// maxDeferred is enough for the receives from the 26 neighbours of a cell.
const maxDeferred = 32

// deferred is the started calls that only wait for a short message, and have no tasks yet. Most programs soon wait for
// them, and Wait then finishes them on the fast path, as Do would have. Only sends and further such receives may go ahead
// meanwhile. Whatever else takes the engine's lock, the progress goroutine included, first gives them their tasks.
type deferred struct {
	engine *Engine
	calls  []deferredCall // in the order of their starts
	next   int            // those before it are over
}

type deferredCall struct {
	request *Request
	call    call.Call // the last of its group
	plan    *plan.Plan
	fast    fastPath
}

func (d *deferred) any() bool { return d.next < len(d.calls) }

// takesAtOnce reports whether calls are a started receive that is deferred without a look at its link.
func (d *deferred) takesAtOnce(calls []call.Call) bool {
	return len(calls) == 1 && calls[0].Kind == call.Recv && d.takes(&calls[0], nil, 0)
}

// takes reports whether a call that has got to a step can be deferred there.
func (d *deferred) takes(c *call.Call, p *plan.Plan, step int) bool {
	switch {
	case len(d.calls) == maxDeferred || d.engine.tracer.On() || c.Extra != nil:
		return false
	case p != nil:
		return p.Direct != nil && p.Direct.Steps[step].Verb != sched.Send
	}
	return c.Kind == call.Recv && isPlain(c) && len(c.Dst) <= d.engine.world.planner.EagerLimit
}

// add defers the last call of a group, which is all that the fast path has left, and reports whether it could.
func (d *deferred) add(ctx context.Context, r *Request, calls []call.Call, g *group) bool {
	last := len(calls) - 1
	if g.fast.calls != last || g.fast.begun || g.checked[last].program != nil || !d.takes(&calls[last], g.planOf(last), g.fast.step) {
		return false
	}
	r.ctx = ctx
	r.adopt(g)
	d.calls = append(d.calls, deferredCall{})
	c := &d.calls[len(d.calls)-1]
	c.request, c.call, c.plan, c.fast.step = r, calls[last], g.planOf(last), g.fast.step
	d.engine.driver.Defer()
	return true
}

// finish takes the deferred calls along the fast path, up to that of a request. It reports whether that is over.
func (d *deferred) finish(awaited *Request) bool {
	for d.any() {
		c := &d.calls[d.next]
		r, result := c.request, p2p.NotBegun
		switch {
		case !r.comm.mayGoFast():
		case c.plan == nil:
			result = fastMessage(r.ctx, r.comm, &c.call, true)
		default:
			result = c.fast.collective(r.comm, &c.call, c.plan, r.persistent.ordinal(r.finished), true)
		}
		if result != p2p.Finished {
			c.fast.begun = result == p2p.Begun
			return false
		}
		d.pop()
		r.ctx = nil
		r.release()
		if r == awaited {
			return true
		}
	}
	return false
}

func (d *deferred) pop() {
	d.calls[d.next] = deferredCall{}
	d.next++
	if !d.any() {
		d.calls, d.next = d.calls[:0], 0
	}
}

// submit gives all deferred calls their tasks.
func (d *deferred) submit() {
	if !d.any() {
		return
	}
	x := &d.engine.executor
	for ; d.any(); d.pop() {
		c := &d.calls[d.next]
		c.request.enlist(c.request.ctx, 1)
		x.start(c.request, &c.call, &checked{plan: c.plan}, c.fast.headStart(0, nil))
		c.request.watchContext()
	}
	x.runReady()
}
