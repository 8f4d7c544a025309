package compose

import (
	"slices"

	"github.com/tutti/tutti/internal/data/span"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A narrowWire is an allreduce of float32 that crosses the network as bfloat16, and is rounded twice whatever the number of ranks.
//
// The data is cut into a block for each rank. The ranks of a group, which is a host, share out the blocks and add them up
// in float32. They round those sums and send each to the block's rank. That adds them in float32, rounds again, and gives
// the result to all.
type narrowWire struct {
	*script
	groups           *sched.Placement
	block            int // elements
	scale            int // the ranks to average over, or 1
	sum, full, halve kernel.Reduction
}

const wide, narrow = 4, 2 // bytes in an element

func writeNarrowWire(s *script, c call.Call) error {
	switch {
	case c.Collective != sched.AllReduce || c.Extra != nil && (c.List() == nil || c.Extra.OnDevice) || c.Elem.Uniform() == nil || c.Elem.Uniform().Number != datatype.Float32 ||
		c.Op != kernel.Sum && c.Op != kernel.Avg:
		return call.Invalid("BFloat16Wire is for an allreduce of float32 slices, with op.Sum or op.Avg")
	case c.Algorithm != (sched.Algorithm{}):
		return call.Invalid("BFloat16Wire has an algorithm of its own; remove Using")
	}
	if err := s.Check(c); err != nil {
		return err
	}
	s.UsesBuffersOf(0, &c, s.Rank)
	if list, parts := c.List(), c.Extra; list != nil {
		flat := s.Memory(list.Bytes())
		c.Dst, c.Src = flat, flat
		s.Agree("in %d slices (lengths hash to %08x)", list.Len(), list.Hash)
		s.Local(func() { span.Copy(span.Of(flat), list.Span(parts.SrcParts, 0, len(flat))) })
		defer s.Local(func() { span.Copy(list.Span(parts.DstParts, 0, len(flat)), span.Of(flat)) })
	}
	s.Agree("of %d float32 with %s, sent as bfloat16", len(c.Src)/wide, c.Op)
	w := &narrowWire{script: s, groups: sched.Place(s.Size, s.on.Host), block: (len(c.Src)/wide + s.Size - 1) / s.Size, scale: 1}
	if w.groups.Hosts() == 1 {
		w.groups = sched.Place(s.Size, func(rank int) int32 { return int32(rank) })
	}
	if c.Op == kernel.Avg {
		w.scale = s.Size
	}
	// An average's conversions are plain ones for one rank. For more they scale by a power of two, so that no total overflows.
	w.sum, _ = kernel.For(kernel.Sum, datatype.Float32)
	w.full, _ = kernel.For(kernel.Avg, datatype.Float32)
	w.halve, _ = kernel.For(kernel.Avg, datatype.BHalf)

	result := s.Memory(s.Size * w.block * narrow)
	own := result[s.Rank*w.block*narrow:][:w.block*narrow]
	w.addAcrossGroups(own, w.addWithinGroup(c.Src))
	s.Run(call.Call{Collective: sched.AllGather, Elem: element.Of[uint16](), Dst: result, Src: own})
	s.Local(func() { w.halve.Widen(c.Dst, result[:len(c.Dst)/wide*narrow], 1) })
	return nil
}

// share returns the blocks that a rank adds up for its group.
func (w *narrowWire) share(rank int) (first, end int) {
	group := w.groups.Ranks(w.groups.Host(rank))
	i := slices.Index(group, rank)
	return i * w.Size / len(group), (i + 1) * w.Size / len(group)
}

// addWithinGroup returns where this rank's share of its group's sum will be, rounded.
func (w *narrowWire) addWithinGroup(src []byte) []byte {
	cut := func(rank int) []byte {
		first, end := w.share(rank)
		return src[min(first*w.block*wide, len(src)):min(end*w.block*wide, len(src))]
	}
	own, group := cut(w.Rank), w.groups.Ranks(w.groups.Host(w.Rank))
	operands := [][]byte{own}
	if w.groups.Nested() {
		sent, received := make([][]byte, w.Size), make([][]byte, w.Size)
		for _, rank := range group {
			if rank != w.Rank {
				sent[rank], received[rank] = cut(rank), w.Memory(len(own))
				operands = append(operands, received[rank])
			}
		}
		w.Run(uneven(call.Call{Collective: sched.AllToAll, Elem: element.Of[float32]()}, received, sent))
	}
	first, end := w.share(w.Rank)
	rounded := w.Memory((end - first) * w.block * narrow)
	w.Local(func() {
		count := len(own) / wide
		clear(rounded[count*narrow:])
		w.add(rounded[:count*narrow], operands, wide, func(dst, src []byte) { w.full.Widen(dst, src, w.scale) }, 1)
	})
	return rounded
}

// addAcrossGroups leaves the total of this rank's block in own.
func (w *narrowWire) addAcrossGroups(own, rounded []byte) {
	memory := w.Memory(w.groups.Hosts() * len(own))
	sent, received, operands := make([][]byte, w.Size), make([][]byte, w.Size), [][]byte(nil)
	ownFirst, ownEnd := w.share(w.Rank)
	for rank := range w.Size {
		if ownFirst <= rank && rank < ownEnd {
			sent[rank] = rounded[(rank-ownFirst)*len(own):][:len(own)]
		}
		if first, end := w.share(rank); first <= w.Rank && w.Rank < end {
			received[rank] = memory[len(operands)*len(own):][:len(own)]
			operands = append(operands, received[rank])
		}
	}
	exchange := call.Call{Collective: sched.AllToAll, Elem: element.Of[uint16]()}
	if w.groups.Nested() {
		exchange = uneven(exchange, received, sent)
	} else {
		exchange.Dst, exchange.Src = memory, rounded // an even call goes in fragments
	}
	w.Run(exchange)
	w.Local(func() { w.add(own, operands, narrow, func(dst, src []byte) { w.halve.Widen(dst, src, 1) }, w.scale) })
}

// add sums operands with elements of some size in float32, and rounds the result into dst as the mean of so many ranks.
func (w *narrowWire) add(dst []byte, operands [][]byte, size int, widen func(dst, src []byte), ranks int) {
	const batch = 2 << 10 // elements, which stay in the cache
	memory := make([]byte, 2*batch*wide)
	for at := 0; at < len(dst)/narrow; at += batch {
		n := min(batch, len(dst)/narrow-at)
		total, next := memory[:n*wide], memory[batch*wide:][:n*wide]
		widen(total, operands[0][at*size:][:n*size])
		for _, operand := range operands[1:] {
			widen(next, operand[at*size:][:n*size])
			w.sum.Combine(total, total, next)
		}
		w.halve.Narrow(dst[at*narrow:][:n*narrow], total, ranks)
	}
}
