package comm

import (
	"github.com/tutti/tutti/internal/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// GatherV is [Gather] with uneven counts: rank i's src goes into the root's dst[i], which must be as long.
//
// In all the V calls, a buffer with a block for each rank is given as parts: slices of any length, anywhere in memory.
// [Cut] makes them from one slice. If a receiver does not know the lengths, use an [Inbox].
func GatherV[T any](dst [][]T, src []T, root int) Call {
	return inParts(collective(sched.Gather, nil, src, op.Op{}, root), dst, nil)
}

// ScatterV is [Scatter] with uneven counts: the root's src[i] goes into rank i's dst, which must be as long.
func ScatterV[T any](dst []T, src [][]T, root int) Call {
	return inParts(collective(sched.Scatter, dst, nil, op.Op{}, root), nil, src)
}

// AllGatherV is [AllGather] with uneven counts: rank i's src goes into every rank's dst[i], which must be as long.
func AllGatherV[T any](dst [][]T, src []T) Call {
	return inParts(collective(sched.AllGather, nil, src, op.Op{}, 0), dst, nil)
}

// AllToAllV is [AllToAll] with uneven counts: rank i's src[j] goes into rank j's dst[i], which must be as long.
func AllToAllV[T any](dst, src [][]T) Call {
	return inParts(collective[T](sched.AllToAll, nil, nil, op.Op{}, 0), dst, src)
}

// ReduceScatterV is [ReduceScatter] with uneven counts: the src[i] of all ranks are combined into rank i's dst,
// and must all be as long as that.
func ReduceScatterV[T any](dst []T, src [][]T, o op.Op) Call {
	return inParts(collective(sched.ReduceScatter, dst, nil, o, 0), nil, src)
}

func inParts[T any](c Call, dst, src [][]T) Call {
	c.call.Extra = &engine.Extra{Uneven: true, DstParts: partsOf(dst), SrcParts: partsOf(src)}
	return c
}

func partsOf[T any](parts [][]T) [][]byte {
	bytes := make([][]byte, len(parts))
	for i, part := range parts {
		bytes[i] = element.Bytes(part)
	}
	return bytes
}

// Cut divides buf into parts of these lengths, end to end from its start. It copies nothing.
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
