package comm

import (
	"context"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/kernel"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// A Call describes one operation and refers to its buffers. Making one does nothing; a [Comm] runs it.
//
// Counts come from the lengths of the slices. dst and src must not overlap, except in place: when they are the same
// slice, or the shorter is this rank's block of the longer.
type Call struct {
	call engine.Call // the only field: see engineCalls
}

// AllReduce combines the src of all ranks, element by element, into every rank's dst.
// All ranks get the same bits.
func AllReduce[T datatype.Number](dst, src []T, o op.Op) Call {
	return collective(sched.AllReduce, dst, src, o, 0)
}

// Reduce combines the src of all ranks, element by element, into the root's dst. On other ranks dst is ignored.
func Reduce[T datatype.Number](dst, src []T, o op.Op, root int) Call {
	return collective(sched.Reduce, dst, src, o, root)
}

// Broadcast copies the root's buf into that of every other rank.
func Broadcast[T datatype.Number](buf []T, root int) Call {
	return collective(sched.Broadcast, buf, nil, op.Op{}, root)
}

// AllGather puts the src of all ranks, in rank order, into every rank's dst, which is Size times as long.
func AllGather[T datatype.Number](dst, src []T) Call {
	return collective(sched.AllGather, dst, src, op.Op{}, 0)
}

// ReduceScatter combines the src of all ranks, which is Size times as long as dst,
// and puts block i of the result into rank i's dst.
func ReduceScatter[T datatype.Number](dst, src []T, o op.Op) Call {
	return collective(sched.ReduceScatter, dst, src, o, 0)
}

// AllToAll cuts dst and src into Size blocks, and puts block j of rank i's src into block i of rank j's dst.
func AllToAll[T datatype.Number](dst, src []T) Call {
	return collective(sched.AllToAll, dst, src, op.Op{}, 0)
}

// Barrier ends on no rank until it has begun on all.
func Barrier() Call {
	return collective[byte](sched.Barrier, nil, nil, op.Op{}, 0)
}

func collective[T datatype.Number](kind sched.Collective, dst, src []T, o op.Op, root int) Call {
	return Call{engine.Call{
		Collective: kind, Dst: kernel.Bytes(dst), Src: kernel.Bytes(src), Type: datatype.Of[T](), Op: kernel.Op(o), Peer: root,
	}}
}

// MaxTag is the highest tag of a message. The lowest is 0.
const MaxTag = engine.MaxTag

// Send sends buf to a rank, which may be this one. Messages with the same tag arrive in the order sent.
//
// The call is over when buf may be reused. For a long message that means waiting for the receive, so two ranks that
// send to each other should each give the Send and the [Recv] to one [Comm.Do].
func Send[T datatype.Number](buf []T, to, tag int) Call {
	return Call{engine.Call{Send: true, Src: kernel.Bytes(buf), Type: datatype.Of[T](), Peer: to, Tag: tag}}
}

// Recv receives into buf the next message with that tag from a rank.
//
// A shorter message leaves the rest of buf alone. A longer one is [ErrTruncated], and one of another element type is
// [ErrMismatch] unless either type is byte. In both cases the message is consumed and buf is unchanged.
func Recv[T datatype.Number](buf []T, from, tag int) Call {
	return Call{engine.Call{Recv: true, Dst: kernel.Bytes(buf), Type: datatype.Of[T](), Peer: from, Tag: tag}}
}

// Using returns the collective with its algorithm forced. Every rank must force the same one.
func (c Call) Using(a algo.Algorithm) Call {
	c.call.Algorithm = sched.Algorithm(a)
	return c
}

// AllReduceOne combines one number from each rank, and returns the result on all.
func AllReduceOne[T datatype.Number](ctx context.Context, c *Comm, x T, o op.Op) (T, error) {
	buf := []T{x, x}
	if err := c.Do(ctx, AllReduce(buf[:1], buf[1:], o)); err != nil {
		var zero T
		return zero, err
	}
	return buf[0], nil
}
