package engine

import (
	"context"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/sched"
)

// The fast path is the start of a call on an engine whose other calls, if any, are only waiting for messages.
// It takes the steps in order, straight on the links, for as long as each goes as expected, and most short calls end within it.
// At the first surprise or delay it stops, and tasks carry on from there. Those cost several times as much as moving a short
// message between two cores.
//
// A fastPath says how far it got.
type fastPath struct {
	calls int // how many have finished
	// The next call, or the next few if they were fused, stopped at a step. Some of those were ahead, by so many steps.
	fused, step, ahead, by int
	begun                  bool // the first that had not is half through it
	scratch                int  // of each fused call
}

func (c *Comm) mayGoFast() bool {
	e := c.engine
	return !e.driver.Driving() && e.endpoint.Quiet() && !c.absences.any()
}

// run reports whether it has finished all the calls.
func (f *fastPath) run(ctx context.Context, on *Comm, calls []call.Call, g *group, blocking bool) bool {
	for f.calls < len(calls) {
		i, n, result := f.calls, 1, p2p.NotBegun
		c, ch := &calls[i], &g.checked[i]
		spin := blocking && i == len(calls)-1 // waiting would hold up the calls behind this one
		switch {
		case ch.program != nil || c.Keyed():
		case ch.plan == nil:
			result = fastMessage(ctx, on, c, spin)
		case ch.plan.Direct == nil:
		case i == len(calls)-1:
			result = f.collective(on, c, ch.plan, g.persistent.ordinal(i), spin)
		default:
			n, result = f.fuse(ctx, on, calls, g, blocking)
		}
		if result != p2p.Finished {
			f.begun = result == p2p.Begun
			return false
		}
		f.calls += n
	}
	return true
}

// isPlain reports whether a send or receive is simple enough for the fast path.
func isPlain(c *call.Call) bool {
	return c.Peer >= 0 && c.Tag >= 0 && c.Mode != call.Synchronous && c.Mode != call.Buffered && c.Status == nil && c.Extra == nil
}

func fastMessage(ctx context.Context, on *Comm, c *call.Call, spin bool) (result p2p.Result) {
	e, key, stamp := on.engine, p2p.MessageKey(on.ID, c.Tag), p2p.Stamp{Fingerprint: c.Elem.ID}
	switch {
	case !isPlain(c):
	case c.Kind == call.Send:
		result = sendNow(on, c.Peer, key, stamp, c.Src)
	case c.Kind == call.Recv:
		result = e.endpoint.RecvNow(ctx, on.JobRank(c.Peer), key.In(on.context), stamp, c.Dst, nil, spin)
	}
	if result == p2p.Finished {
		e.monitor.Next().SetMessage(on.ID, c)
	}
	return result
}

func sendNow(on *Comm, to int, key p2p.Key, stamp p2p.Stamp, data []byte) p2p.Result {
	job := on.JobRank(to)
	result := on.engine.endpoint.SendNow(job, key.In(on.contexts[to]), stamp, data)
	if result != p2p.NotBegun {
		on.engine.tracer.Sent(job, len(data))
	}
	return result
}

func (f *fastPath) collective(on *Comm, c *call.Call, p *plan.Plan, ordinal p2p.Ordinal, spin bool) p2p.Result {
	e := on.engine
	var d direct // a literal would be built aside and then copied
	d.set(c, p, on.nextSeq, ordinal, e.executor.scratch.Reserve(p.Direct.Scratch))
	steps := p.Direct.Steps
	for i := f.step; i < len(steps); i++ {
		if step := &steps[i]; step.Verb == sched.Multicast {
			i += d.multicast(on, i)
		} else if result := d.take(on, step, spin); result != p2p.Finished {
			f.step, f.begun = i, result == p2p.Begun
			return result
		}
	}
	on.countFast(c, p)
	return p2p.Finished
}

func (c *Comm) countFast(what *call.Call, p *plan.Plan) {
	c.engine.monitor.Next().SetCollective(c.ID, c.nextSeq, what, p)
	c.nextSeq++
}

// A direct is a collective on the fast path.
type direct struct {
	memory plan.Buffers
	plan   *plan.Plan
	seq    uint64
	stamp  p2p.Stamp
}

func (d *direct) set(c *call.Call, p *plan.Plan, seq uint64, ordinal p2p.Ordinal, scratch []byte) {
	d.memory[sched.In], d.memory[sched.Out], d.memory[sched.Scratch] = c.Src, c.Dst, scratch
	d.plan, d.seq, d.stamp = p, seq, p2p.Stamp{Fingerprint: p.Fingerprint, Ordinal: ordinal}
}

func (d *direct) take(on *Comm, step *sched.Step, spin bool) p2p.Result {
	p, memory, endpoint := d.plan, &d.memory, on.engine.endpoint
	switch key := p2p.CollectiveKey(d.seq, 0, step.Tag); step.Verb {
	case sched.Send:
		return sendNow(on, step.Peer, key, d.stamp, memory.At(step.Src))
	case sched.Recv, sched.RecvReduce:
		var r p2p.Reduction
		reduction, job, dst := &r, on.JobRank(step.Peer), memory.At(step.Dst)
		if step.Verb == sched.Recv {
			reduction = nil
		} else {
			r.Operand, r.Combine, r.Size, r.TheirsFirst = memory.At(step.Src), p.Reduction.Combine, p.Reduction.Size, step.TheirsFirst
		}
		if endpoint.Multicasts(job) && endpoint.RecvMulticastNow(job, on.ID, key.In(on.context), d.stamp, dst, reduction, spin) {
			break
		}
		return endpoint.RecvNow(context.Background(), job, key.In(on.context), d.stamp, dst, reduction, spin)
	case sched.Copy:
		copy(memory.At(step.Dst), memory.At(step.Src))
	case sched.Combine:
		p.Reduction.Combine(memory.At(step.Dst), memory.At(step.Src), memory.At(step.Src2))
	}
	return p2p.Finished
}

// multicast takes step i, and returns how many of the sends behind it are thereby finished: all or none.
func (d *direct) multicast(on *Comm, i int) int {
	e, step := on.engine, &d.plan.Direct.Steps[i]
	sends := d.plan.Direct.Steps[i+1:][:step.Sends]
	for k := range sends {
		e.endpoint.Include(on.JobRank(sends[k].Peer), d.memory.At(sends[k].Src))
	}
	if !e.endpoint.Multicast(on.ID, p2p.CollectiveKey(d.seq, 0, step.Tag), d.stamp) {
		return 0
	}
	for k := range sends {
		e.tracer.Sent(on.JobRank(sends[k].Peer), sends[k].Src.Len)
	}
	return len(sends)
}

// A headStart is what the fast path has done of one call.
type headStart struct {
	steps   int    // how many have finished
	begun   bool   // the next is half done
	scratch []byte // its partial results, if it was fused
}

// headStart returns that of call i, which has not finished.
func (f *fastPath) headStart(i int, scratch plan.Scratch) (h headStart) {
	i -= f.calls
	if i >= max(f.fused, 1) {
		return h
	}
	h = headStart{f.step, f.begun && i == f.ahead, nil}
	if i < f.ahead {
		h.steps += f.by
	}
	if f.fused > 0 {
		h.scratch = scratch[i*f.scratch:][:f.scratch]
	}
	return h
}

// taken returns how many steps must not be started again.
func (h *headStart) taken() int {
	if h.begun {
		return h.steps + 1
	}
	return h.steps
}

// keepScratch gives a new task the partial results of its call.
func (h *headStart) keepScratch(t *task, f *fragment) {
	switch x := &t.comm.engine.executor; {
	case h.taken() == 0 || t.plan.Direct.Scratch == 0:
	case h.scratch != nil:
		copy(f.Scratch.Reserve(t.plan.Direct.Scratch), h.scratch)
	default:
		f.Scratch, x.scratch = x.scratch, f.Scratch
	}
}

// handOver brings a new task's steps to where the fast path has left them.
func (h *headStart) handOver(t *task, steps []step) {
	if h.begun {
		s := &steps[h.steps]
		t.comm.engine.endpoint.Resume(t.comm.JobRank(s.bind()), &s.Request, s.sends())
	}
	for i := range h.steps {
		steps[i].Done()
	}
}
