package engine

import (
	"context"
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// callOverhead is what a call counts for beyond its data, so that a run of tiny ones is bounded too.
	callOverhead = 256
	// maxPatience is how many times as long as one call a fused run waits for a message. Its tasks would cost that much more.
	maxPatience = 16
	// maxFused leaves an arena room for several runs.
	maxFused = 64
	// maxFusedScratch bounds working memory, since each call of a run gets as much as any needs.
	maxFusedScratch = 1 << 20
	cacheLine       = 64
)

// fuse is the fast path for a run of like collectives in a group. They take each step together, so that they share its
// write and its wait. Each keeps its own messages, so neither the results nor the other ranks' grouping matter.
// It returns how many calls the run has.
func (f *fastPath) fuse(ctx context.Context, on *Comm, calls []call.Call, g *group, blocking bool) (int, p2p.Result) {
	x, first := &on.engine.executor, g.planOf(f.calls)
	n, stride := fusible(calls[f.calls:], g.checked[f.calls:], on.planner.EagerLimit)
	if n == 1 {
		return 1, f.collective(on, &calls[f.calls], first, g.persistent.ordinal(f.calls), false)
	}
	scratch := x.scratch.Reserve(n * stride)
	x.fused = slices.Grow(x.fused[:0], n)[:n]
	run := x.fused
	defer clear(run) // it must not keep the caller's buffers alive
	for k := range run {
		i := f.calls + k
		run[k].set(&calls[i], g.planOf(i), on.nextSeq+uint64(k), g.persistent.ordinal(i), scratch[k*stride:])
	}
	for step := 0; step < len(first.Direct.Steps); step++ {
		k, by, result := 0, 1, p2p.Finished
		if first.Direct.Steps[step].Verb == sched.Multicast {
			for k < n && run[k].multicast(on, step) > 0 {
				k++
			}
			if k == 0 {
				continue // all go by the links
			}
			by += int(first.Direct.Steps[step].Sends)
			if k < n {
				result = p2p.NotBegun
			}
		}
		for finished := 0; k < n && result == p2p.Finished; k += finished {
			finished, result = takeTogether(ctx, on, run[k:], step, blocking)
		}
		if result != p2p.Finished {
			f.fused, f.step, f.ahead, f.by, f.scratch = n, step, k, by, stride
			return n, result
		}
		step += by - 1
	}
	for i := f.calls; i < f.calls+n; i++ {
		on.countFast(&calls[i], g.planOf(i))
	}
	return n, p2p.Finished
}

// fusible returns how many calls at the start have schedules like the first's, and how much scratch any of them needs.
func fusible(calls []call.Call, checked []checked, room int) (n, scratch int) {
	first := checked[0].plan
	for i := range calls {
		p := checked[i].plan
		if checked[i].program != nil || p == nil || p.Direct == nil || calls[i].Keyed() || p != first &&
			(p.Collective != first.Collective || p.Root != first.Root || p.Chosen != first.Chosen || !alike(p.Direct, first.Direct)) {
			break
		}
		room -= max(len(calls[i].Src), len(calls[i].Dst)) + callOverhead
		most := max(scratch, p.Direct.Scratch)
		if n > 0 && (room < 0 || n == maxFused || (n+1)*most > maxFusedScratch) {
			break
		}
		n, scratch = n+1, most
	}
	return n, (scratch + cacheLine - 1) &^ (cacheLine - 1)
}

// alike reports whether two schedules have as many steps, and their multicasts in the same places.
func alike(a, b *sched.Schedule) bool {
	if len(a.Steps) != len(b.Steps) {
		return false
	}
	for i := range a.Steps {
		if a.Steps[i].Sends != b.Steps[i].Sends {
			return false
		}
	}
	return true
}

// takeTogether takes a step of the first calls of a run, and returns how many finished it and how the last try went.
func takeTogether(ctx context.Context, on *Comm, run []direct, i int, blocking bool) (finished int, result p2p.Result) {
	e, batched := on.engine, 0
	for ; batched < len(run); batched++ {
		d := &run[batched]
		step := &d.plan.Direct.Steps[i]
		if step.Verb != sched.Send ||
			!e.endpoint.Batch(on.JobRank(step.Peer), p2p.CollectiveKey(d.seq, 0, step.Tag).In(on.contexts[step.Peer]), d.stamp, d.memory.At(step.Src)) {
			break
		}
	}
	if batched > 0 {
		finished, result = e.endpoint.SendBatch(), p2p.Finished
		if finished < batched {
			batched, result = finished+1, p2p.Begun
		}
		for k := range batched {
			step := &run[k].plan.Direct.Steps[i]
			e.tracer.Sent(on.JobRank(step.Peer), step.Src.Len)
		}
		return finished, result
	}
	step := &run[0].plan.Direct.Steps[i]
	result = run[0].take(on, step, blocking)
	for tries := min(len(run), maxPatience); result == p2p.NotBegun && blocking && tries > 1 && ctx.Err() == nil && !e.driver.Contended(); tries-- {
		result = run[0].take(on, step, true)
	}
	switch {
	case result != p2p.Finished:
		return 0, result
	case len(run) > 1 && (step.Verb == sched.Recv || step.Verb == sched.RecvReduce):
		return 1 + receiveAlike(on, run[1:], i, step), result
	}
	return 1, result
}

// receiveAlike takes step i of the first calls of a run, for as long as it is like one just taken and its message is there.
func receiveAlike(on *Comm, run []direct, i int, step *sched.Step) (finished int) {
	arrivals := on.engine.endpoint.Arrivals(on.JobRank(step.Peer))
	for ; finished < len(run); finished++ {
		d := &run[finished]
		next := &d.plan.Direct.Steps[i]
		if next.Verb != step.Verb || next.Peer != step.Peer {
			break
		}
		dst := d.memory.At(next.Dst)
		theirs, ok := arrivals.Next(p2p.CollectiveKey(d.seq, 0, next.Tag).In(on.context), d.stamp, len(dst))
		if !ok {
			break
		}
		switch {
		case next.Verb == sched.Recv:
			copy(dst, theirs)
		case next.TheirsFirst:
			d.plan.Reduction.Combine(dst, theirs, d.memory.At(next.Src))
		default:
			d.plan.Reduction.Combine(dst, d.memory.At(next.Src), theirs)
		}
	}
	arrivals.End()
	return finished
}
