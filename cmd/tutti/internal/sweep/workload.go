package sweep

import (
	"context"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
	"github.com/tutti/tutti/op"
)

// A workload times the call of one point after another. Tests give the sweep one with a virtual clock.
type workload interface {
	tune.Timer
	// prepare makes p's call the one that is timed, and returns what there is to choose from for it.
	prepare(p point) (comm.TuningSpace, error)
}

// A commWorkload makes real calls: on float32, with op.Sum, as tutti bench does by default.
type commWorkload struct {
	tune.WallTimer
	comm     *comm.Comm
	calls    []comm.Call // one for each root
	dst, src []float32   // as long as has been needed so far
}

func newCommWorkload(ctx context.Context, c *comm.Comm, maxBytes int) *commWorkload {
	longest := max(maxBytes/elemSize, c.Size())
	// The system gives these their pages only as they are used.
	w := &commWorkload{comm: c, dst: make([]float32, 0, longest), src: make([]float32, 0, longest)}
	w.Start = time.Now()
	w.Max = func(x []int64) error { return c.Do(ctx, comm.AllReduce(x, x, op.Max).Using(algo.Untuned)) }
	w.Repeat = func(a sched.Algorithm, calls int) (err error) {
		for root, call := range w.calls {
			w.calls[root] = call.Using(algo.Algorithm(a))
		}
		for i := 0; i < calls && err == nil; i++ {
			err = c.Do(ctx, w.calls[i%len(w.calls):][:1]...)
		}
		return err
	}
	return w
}

func (w *commWorkload) prepare(p point) (comm.TuningSpace, error) {
	block := p.block / elemSize
	if p.operation.Collective == sched.Barrier {
		block = 0
	}
	in, out := p.operation.Collective.Blocks(w.comm.Size())
	// The buffers must be written: until then all their pages are the same page of zeros, which would stay in the cache.
	for len(w.src) < max(in, out)*block {
		w.dst, w.src = append(w.dst, 0), append(w.src, 1)
	}
	roots := 1
	if p.rotating {
		roots = w.comm.Size()
	}
	w.calls = make([]comm.Call, roots)
	for root := range roots {
		if dst, src := w.dst[:out*block], w.src[:in*block]; p.operation.Uneven {
			w.calls[root] = w.unevenCall(p.operation.Collective, dst, src, block, root)
		} else {
			w.calls[root] = evenCall(p.operation.Collective, dst, src, root)
		}
	}
	return w.comm.TuningSpace(w.calls[0])
}

func evenCall(collective sched.Collective, dst, src []float32, root int) comm.Call {
	switch collective {
	case sched.AllReduce:
		return comm.AllReduce(dst, src, op.Sum)
	case sched.Reduce:
		return comm.Reduce(dst, src, op.Sum, root)
	case sched.Broadcast:
		return comm.Broadcast(dst, root)
	case sched.AllGather:
		return comm.AllGather(dst, src)
	case sched.ReduceScatter:
		return comm.ReduceScatter(dst, src, op.Sum)
	case sched.AllToAll:
		return comm.AllToAll(dst, src)
	case sched.Gather:
		return comm.Gather(dst, src, root)
	case sched.Scatter:
		return comm.Scatter(dst, src, root)
	case sched.Scan:
		return comm.Scan(dst, src, op.Sum)
	case sched.ExScan:
		return comm.ExScan(dst, src, op.Sum)
	default:
		return comm.Barrier()
	}
}

// unevenCall gives the ranks parts in the proportions 1 : 2 : ... : ranks, of which the longest is a block.
func (w *commWorkload) unevenCall(collective sched.Collective, dst, src []float32, block, root int) comm.Call {
	length := func(rank int) int {
		if collective == sched.AllToAll {
			rank = max(rank, w.comm.Rank()) // so that both ends of a message have the same length for it
		}
		return block * (rank + 1) / w.comm.Size()
	}
	parts := func(buffer []float32) (parts [][]float32) {
		for rank := range w.comm.Size() {
			parts = append(parts, buffer[rank*block:][:length(rank)])
		}
		return parts
	}
	switch own := length(w.comm.Rank()); collective {
	case sched.AllGather:
		return comm.AllGatherV(parts(dst), src[:own])
	case sched.Gather:
		return comm.GatherV(parts(dst), src[:own], root)
	case sched.Scatter:
		return comm.ScatterV(dst[:own], parts(src), root)
	case sched.ReduceScatter:
		return comm.ReduceScatterV(dst[:own], parts(src), op.Sum)
	default:
		return comm.AllToAllV(parts(dst), parts(src))
	}
}
