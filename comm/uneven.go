package comm

import (
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// GatherV is [Gather] with blocks of different lengths: rank i's src goes into the root's dst[i], which must be as long.
//
// The V calls let each rank's block have its own length. They take a list of parts, one for each rank and anywhere in memory.
// [Cut] makes them from one slice. If a receiver does not know the lengths, use an [Inbox].
func GatherV[B Buffer](dst []B, src B, root int) Call {
	return uneven(sched.Gather, dst, []B{src}, op.Op{}, root)
}

// ScatterV is [Scatter] with blocks of different lengths: the root's src[i] goes into rank i's dst, which must be as long.
func ScatterV[B Buffer](dst B, src []B, root int) Call {
	return uneven(sched.Scatter, []B{dst}, src, op.Op{}, root)
}

// AllGatherV is [AllGather] with blocks of different lengths: rank i's src goes into every rank's dst[i], which must be as long.
func AllGatherV[B Buffer](dst []B, src B) Call {
	return uneven(sched.AllGather, dst, []B{src}, op.Op{}, 0)
}

// AllToAllV is [AllToAll] with blocks of different lengths: rank i's src[j] goes into rank j's dst[i], which must be as long.
func AllToAllV[B Buffer](dst, src []B) Call {
	return uneven(sched.AllToAll, dst, src, op.Op{}, 0)
}

// ReduceScatterV is [ReduceScatter] with blocks of different lengths: the src[i] of all ranks are combined into rank i's dst,
// and must all be as long as that.
func ReduceScatterV[B Buffer](dst B, src []B, o op.Op) Call {
	return uneven(sched.ReduceScatter, []B{dst}, src, o, 0)
}

// uneven takes the buffer that is not in parts, if there is one, as a list of one.
func uneven[B Buffer](kind sched.Collective, dst, src []B, o op.Op, root int) (c Call) {
	c.call = call.Call{Collective: kind, Op: kernel.Op(o), Peer: root, Elem: elementsOf[B](), Extra: &call.Extra{Uneven: true}}
	if c.call.Elem == nil {
		return withBuffers(c, dst, src)
	}
	setSlices(&c.call, dst, src)
	return c
}

// Cut divides buf into parts of these lengths, which follow each other from its start. It copies nothing.
func Cut[T any](buf []T, counts ...int) ([][]T, error) {
	parts, rest := make([][]T, len(counts)), buf
	for i, n := range counts {
		if n < 0 || n > len(rest) {
			return nil, invalid("cut", "count %d is %d, and %d of buf's %d elements are left; give counts from 0 that add up to no more than that",
				i, n, len(rest), len(buf))
		}
		parts[i], rest = rest[:n:n], rest[n:]
	}
	return parts, nil
}
