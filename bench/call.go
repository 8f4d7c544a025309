package bench

import (
	"context"

	"github.com/tutti/tutti/comm"
)

// call returns the function that is timed.
func (b *buffers[T, B]) call(s shape, dst, src B, inPlace bool) func(context.Context) error {
	c := b.comm
	// Broadcast works only in place, and sendrecv only out of place. The other form needs a copy first, as it would in a program.
	copies, copyTo := b.name == broadcast && !inPlace && c.Rank() == b.root, dst
	var calls []comm.Call
	if b.name == sendRecv {
		outgoing := b.store.slice(b.in, 0, s.length)
		copies, copyTo = inPlace, outgoing
		calls = []comm.Call{comm.Send(outgoing, (c.Rank()+1)%c.Size(), 0), comm.Recv(dst, b.left(), 0)}
	} else {
		calls = []comm.Call{b.collectiveCall(s, dst, src).Using(b.algorithm)}
	}
	return func(ctx context.Context) error {
		if copies {
			if err := b.store.copy(ctx, copyTo, src); err != nil {
				return err
			}
		}
		return c.Do(ctx, calls...)
	}
}

func (b *buffers[T, B]) collectiveCall(s shape, dst, src B) comm.Call {
	parts := func(buf B) []B { return cut(s, b.comm.Rank(), buf, b.store.slice) }
	switch b.name {
	case allReduce:
		return comm.AllReduce(dst, src, b.applied)
	case reduce:
		return comm.Reduce(dst, src, b.applied, b.root)
	case broadcast:
		return comm.Broadcast(dst, b.root)
	case allGather:
		return comm.AllGather(dst, src)
	case reduceScatter:
		return comm.ReduceScatter(dst, src, b.applied)
	case allToAll:
		return comm.AllToAll(dst, src)
	case gather:
		return comm.Gather(dst, src, b.root)
	case scatter:
		return comm.Scatter(dst, src, b.root)
	case scan:
		return comm.Scan(dst, src, b.applied)
	case exScan:
		return comm.ExScan(dst, src, b.applied)
	case gatherV:
		return comm.GatherV(parts(dst), src, b.root)
	case scatterV:
		return comm.ScatterV(dst, parts(src), b.root)
	case allGatherV:
		return comm.AllGatherV(parts(dst), src)
	case allToAllV:
		return comm.AllToAllV(parts(dst), parts(src))
	case reduceScatterV:
		return comm.ReduceScatterV(dst, parts(src), b.applied)
	}
	return comm.Barrier()
}

func (b *base) left() int { return (b.comm.Rank() + b.comm.Size() - 1) % b.comm.Size() }
