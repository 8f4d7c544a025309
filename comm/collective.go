package comm

import (
	"context"

	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// AllReduce combines the src of all ranks, element by element, into every rank's dst.
// All ranks get the same bits. dst and src may be lists of slices, such as a model's gradients: see [Buffer].
func AllReduce[B Buffer](dst, src B, o op.Op) Call {
	return collective(sched.AllReduce, dst, src, o, 0)
}

// Reduce combines the src of all ranks, element by element, into the root's dst. On other ranks dst is ignored.
func Reduce[B Buffer](dst, src B, o op.Op, root int) Call {
	return collective(sched.Reduce, dst, src, o, root)
}

// Broadcast copies the root's buf into that of every other rank. buf may be a list of slices: see [Buffer].
func Broadcast[B Buffer](buf B, root int) Call {
	var none B
	return collective(sched.Broadcast, buf, none, op.Op{}, root)
}

// Gather puts the src of all ranks, in rank order, into the root's dst, which is Size times as long.
// On other ranks dst is ignored.
func Gather[B Buffer](dst, src B, root int) Call {
	return collective(sched.Gather, dst, src, op.Op{}, root)
}

// Scatter puts block i of the root's src, which is Size times as long as dst, into rank i's dst.
// On other ranks src is ignored.
func Scatter[B Buffer](dst, src B, root int) Call {
	return collective(sched.Scatter, dst, src, op.Op{}, root)
}

// AllGather puts the src of all ranks, in rank order, into every rank's dst, which is Size times as long.
func AllGather[B Buffer](dst, src B) Call {
	return collective(sched.AllGather, dst, src, op.Op{}, 0)
}

// ReduceScatter combines the src of all ranks, which is Size times as long as dst,
// and puts block i of the result into rank i's dst.
func ReduceScatter[B Buffer](dst, src B, o op.Op) Call {
	return collective(sched.ReduceScatter, dst, src, o, 0)
}

// AllToAll cuts dst and src into Size blocks, and puts block j of rank i's src into block i of rank j's dst.
func AllToAll[B Buffer](dst, src B) Call {
	return collective(sched.AllToAll, dst, src, op.Op{}, 0)
}

// Scan combines the src of ranks 0 to i, element by element, into rank i's dst.
func Scan[B Buffer](dst, src B, o op.Op) Call {
	return collective(sched.Scan, dst, src, o, 0)
}

// ExScan combines the src of the ranks below i, element by element, into rank i's dst. Rank 0's stays unchanged.
func ExScan[B Buffer](dst, src B, o op.Op) Call {
	return collective(sched.ExScan, dst, src, o, 0)
}

// Barrier waits until every rank has begun it.
func Barrier() Call {
	return collective[[]byte](sched.Barrier, nil, nil, op.Op{}, 0)
}

// AnyID is an id for [BarrierID] that matches any other.
const AnyID = compose.AnyID

// BarrierID is a barrier that also checks that the ranks are at the same place in the program. If two give different
// ids, every rank gets [ErrMismatch], and the communicator stays usable. It does not match a plain [Barrier]: a rank
// with no id must give [AnyID]. Its algorithms are those of [AllReduce].
//
// With [Comm.Start], a rank can announce that it has arrived, do other work, and wait for the others later.
func BarrierID(id int) Call {
	return Barrier().with(func(m *compose.Modifiers) { m.BarrierID = &id })
}

// collective fills in its result field by field, since a literal would be built aside and then copied.
func collective[B Buffer](kind sched.Collective, dst, src B, o op.Op, root int) (c Call) {
	c.call.Collective, c.call.Op, c.call.Peer = kind, kernel.Op(o), root
	elem := elementsOf[B]()
	switch {
	case (elem == nil || elem.Err != nil) && (kind == sched.AllReduce || kind == sched.Broadcast) && isList(dst):
		return withLists(c, dst, src)
	case elem == nil && kind == sched.Broadcast:
		return withBuffers(c, []B{dst}, nil)
	case elem == nil:
		return withBuffers(c, []B{dst}, []B{src})
	}
	c.call.Dst, c.call.Src, c.call.Elem = bytesOf(dst, elem), bytesOf(src, elem), elem
	return c
}

// flatCollective is collective for slices that must not be taken for lists.
func flatCollective[T any](kind sched.Collective, dst, src []T, o op.Op, root int) Call {
	return Call{call.Call{Collective: kind, Op: kernel.Op(o), Peer: root, Dst: element.Bytes(dst), Src: element.Bytes(src), Elem: element.Of[T]()}}
}

// AllReduceOne combines one value from each rank, and returns the result on all.
func AllReduceOne[T any](ctx context.Context, c *Comm, x T, o op.Op) (T, error) {
	buf := []T{x, x}
	if err := c.Do(ctx, flatCollective(sched.AllReduce, buf[:1], buf[1:], o, 0)); err != nil {
		var zero T
		return zero, err
	}
	return buf[0], nil
}

// gatherArgs gives every rank the arguments of all, for a collective method such as Split. Each method has its own type T,
// so that ranks in different methods get a mismatch. A rank with an argErr still calls it, so that the others do not wait.
func gatherArgs[T any](ctx context.Context, c *Comm, op string, own T, argErr error) ([]T, error) {
	all := make([]T, c.Size())
	return all, c.Do(ctx, AllGather(all, []T{own}).partOf(op, argErr))
}
