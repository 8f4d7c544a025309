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
	calls int  // how many have finished
	steps int  // how many of the next call's have finished
	begun bool // the next step is half done
}

func (c *Comm) mayGoFast() bool {
	e := c.engine
	return !e.driver.Driving() && e.endpoint.Quiet() && !c.absences.any()
}

// run reports whether it has finished all the calls.
func (f *fastPath) run(ctx context.Context, on *Comm, calls []call.Call, g *group, blocking bool) bool {
	for i := range calls {
		c, ch := &calls[i], &g.checked[i]
		spin := blocking && i == len(calls)-1 // waiting would hold up the calls behind this one
		var result p2p.Result
		switch {
		case ch.program != nil:
		case ch.plan == nil:
			result = fastMessage(ctx, on, c, spin)
		case ch.plan.Direct != nil:
			result = f.collective(on, c, ch.plan, g.persistent.ordinal(i), spin)
		}
		if result != p2p.Finished {
			f.calls, f.begun = i, result == p2p.Begun
			return false
		}
	}
	return true
}

func fastMessage(ctx context.Context, on *Comm, c *call.Call, spin bool) (result p2p.Result) {
	e, key, stamp := on.engine, p2p.MessageKey(on.ID, c.Tag), p2p.Stamp{Fingerprint: c.Elem.ID}
	switch {
	case c.Peer < 0 || c.Tag < 0 || c.Mode == call.Synchronous || c.Mode == call.Buffered || c.Status != nil || c.Extra != nil:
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
	e, schedule, stamp := on.engine, p.Direct, p2p.Stamp{Fingerprint: p.Fingerprint, Ordinal: ordinal}
	var memory plan.Buffers // a literal would be built aside and then copied
	memory[sched.In], memory[sched.Out], memory[sched.Scratch] = c.Src, c.Dst, e.executor.scratch.Reserve(schedule.Scratch)
	for i := range schedule.Steps {
		step := &schedule.Steps[i]
		key, result := p2p.CollectiveKey(on.nextSeq, 0, step.Tag), p2p.Finished
		switch step.Verb {
		case sched.Send:
			result = sendNow(on, step.Peer, key, stamp, memory.At(step.Src))
		case sched.Recv:
			result = e.endpoint.RecvNow(context.Background(), on.JobRank(step.Peer), key.In(on.context), stamp, memory.At(step.Dst), nil, spin)
		case sched.RecvReduce:
			var r p2p.Reduction
			r.Operand, r.Combine, r.Size, r.TheirsFirst = memory.At(step.Src), p.Reduction.Combine, p.Reduction.Size, step.Peer < on.Rank
			result = e.endpoint.RecvNow(context.Background(), on.JobRank(step.Peer), key.In(on.context), stamp, memory.At(step.Dst), &r, spin)
		case sched.Copy:
			copy(memory.At(step.Dst), memory.At(step.Src))
		case sched.Combine:
			p.Reduction.Combine(memory.At(step.Dst), memory.At(step.Src), memory.At(step.Src2))
		}
		if result != p2p.Finished {
			f.steps = i
			return result
		}
	}
	e.monitor.Next().SetCollective(on.ID, on.nextSeq, c, p)
	on.nextSeq++
	return p2p.Finished
}

// taken returns how many steps of the unfinished call must not be started again.
func (f fastPath) taken() int {
	if f.begun {
		return f.steps + 1
	}
	return f.steps
}

// handOver gives a new task what the fast path has done of its call.
func (f fastPath) handOver(t *task) {
	if f.begun {
		s := &t.steps[f.steps]
		t.comm.engine.endpoint.Resume(t.comm.JobRank(s.bind()), &s.Request, s.sends())
	}
	for i := range f.steps {
		t.steps[i].Done()
	}
}
