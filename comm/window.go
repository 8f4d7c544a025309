package comm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/tutti/tutti/internal/coll/sparse"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/op"
)

// A Window lets each rank read and write a slice on the other ranks, without their making a matching call for each access.
// Its methods are safe for concurrent use, but a fence fails if another is in progress.
//
// Accesses are checked at once, and take effect in the next [Window.Fence]. An invalid one does nothing, and does not
// affect the others. A rank's slice is touched only while that rank is in Fence, so at other times it may use it freely.
//
// The accesses to a slice are applied one at a time: those of the lowest rank first, and each rank's in the order in
// which it made them. Offsets count elements.
type Window[T any] struct {
	comm    *Comm
	lengths []int // by rank
	window  *sparse.Window
	fencing atomic.Bool
}

// NewWindow returns a window over buf. It is a collective. Each rank gives a slice of its own, of any length.
// A window holds nothing but memory, and need not be closed.
func NewWindow[T any](ctx context.Context, c *Comm, buf []T) (*Window[T], error) {
	type windowInfo struct {
		Length, ElemSize int64
		Elem, ID         uint32
	}
	elem := element.Of[T]()
	var argErr error
	if elem.Err != nil {
		argErr = call.Invalid("%v", elem.Err)
	}
	infos, err := gatherArgs(ctx, c, "window", windowInfo{int64(len(buf)), int64(elem.Size), elem.ID, rand.Uint32()}, argErr)
	if err != nil {
		return nil, err
	}
	w := &Window[T]{comm: c, window: sparse.NewWindow(&c.inner.Unfenced, element.Bytes(buf), elem, infos[0].ID)}
	for rank, p := range infos {
		if p.Elem != elem.ID || p.ElemSize != int64(elem.Size) {
			return nil, &Error{Op: "window", Rank: c.Rank(), Peer: rank, Err: fmt.Errorf(
				"%w: this rank's slice holds %s, and rank %d's %s in elements of %d bytes; give all the same type",
				ErrMismatch, elem, rank, element.NameOf(p.Elem), p.ElemSize)}
		}
		w.lengths = append(w.lengths, int(p.Length))
	}
	return w, nil
}

// Len returns the length of a rank's slice, or 0 if there is no such rank.
func (w *Window[T]) Len(rank int) int {
	if !w.usable() || rank < 0 || rank >= len(w.lengths) {
		return 0
	}
	return w.lengths[rank]
}

// Put writes src into a rank's slice, from offset on. It copies src, which may be reused at once.
// Like the other accesses, it does nothing if the rank is [NoRank].
func (w *Window[T]) Put(src []T, rank, offset int) error {
	return w.access("put", nil, src, op.Replace, rank, offset)
}

// Get reads a rank's slice, from offset on, into dst. Do not use dst until the next fence has returned.
// Where it overlaps the dst of another access, the later access wins.
func (w *Window[T]) Get(dst []T, rank, offset int) error {
	return w.access("get", dst, nil, op.NoOp, rank, offset)
}

// Accumulate is [Window.Put], but combines each element of src with the one that is there.
// It takes [op.Replace], [op.NoOp] and the built-in reductions other than Avg and PreMulSum.
func (w *Window[T]) Accumulate(src []T, o op.Op, rank, offset int) error {
	return w.access("accumulate", nil, src, o, rank, offset)
}

// GetAccumulate is [Window.Get] and then [Window.Accumulate], with no access between them.
// dst and src have the same length, and may be the same slice. With [op.NoOp], src may be nil.
func (w *Window[T]) GetAccumulate(dst, src []T, o op.Op, rank, offset int) error {
	const name = "get-accumulate"
	if w.usable() && len(src) != len(dst) && (o != op.NoOp || len(src) > 0) {
		return w.comm.invalid(name, "dst has %d elements and src has %d; give them the same length", len(dst), len(src))
	}
	return w.access(name, dst, src, o, rank, offset)
}

func (w *Window[T]) access(name string, dst, src []T, o op.Op, rank, offset int) error {
	if !w.usable() {
		return errNoWindow(name)
	}
	began, bytes := w.comm.clock(), max(len(dst), len(src))*element.Of[T]().Size
	return w.comm.observed(name, began, rank, bytes, w.record(name, dst, src, o, rank, offset))
}

func (w *Window[T]) record(name string, dst, src []T, o op.Op, rank, offset int) error {
	elem, count := element.Of[T](), max(len(dst), len(src))
	update, err := kernel.UpdateOf(kernel.Op(o), elem)
	switch {
	case err != nil:
		return w.comm.invalid(name, "%w", err)
	case w.comm.hasStopped():
		return w.comm.Err()
	case rank == NoRank:
		return nil
	case rank < 0 || rank >= len(w.lengths):
		return w.comm.invalid(name, "there is no rank %d; give one from 0 to %d, or NoRank for none", rank, len(w.lengths)-1)
	case offset < 0 || offset > w.lengths[rank]-count:
		return w.comm.invalid(name, "offset %d and length %d reach outside the window, whose length on rank %d is %d; keep within that",
			offset, count, rank, w.lengths[rank])
	case update == kernel.Keep:
		src = nil
	}
	if len(dst)+len(src) > 0 {
		a := sparse.Access{Update: update, Fetches: len(dst) > 0, Offset: offset * elem.Size, Bytes: count * elem.Size}
		w.window.Record(rank, a, element.Bytes(src), element.Bytes(dst))
	}
	return nil
}

// Fence carries out the accesses that all ranks have made since the last one. It is a collective, and waits
// until every rank has begun it. When it returns, this rank's slice has been updated and its gets have their results.
func (w *Window[T]) Fence(ctx context.Context) error {
	if !w.usable() {
		return errNoWindow("fence")
	}
	if w.fencing.Swap(true) {
		return w.comm.invalid("fence", "another goroutine is in a fence of this window; wait for it first")
	}
	defer w.fencing.Store(false)
	return w.comm.Do(ctx, Call{w.window.Fence()})
}

func (w *Window[T]) usable() bool { return w != nil && w.window != nil }

func errNoWindow(op string) error {
	return invalid(op, "there is no window; get one from NewWindow, and check its error")
}
