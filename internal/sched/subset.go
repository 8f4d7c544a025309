package sched

import "slices"

// Among returns a builder that adds to b's schedule, but knows only some of its ranks, this one included, and numbers
// them as they are listed. It has no buffers until [Builder.Call] gives it some.
//
// Operands are still ordered by the real ranks, so an algorithm keeps its [Order] only if the list is ascending.
func (b *Builder) Among(ranks []int) *Builder {
	if b.members != nil {
		panic("sched: an algorithm takes a subset of a subset")
	}
	shape := Shape{
		Rank: slices.Index(ranks, b.Rank), Size: len(ranks),
		ElemSize: b.ElemSize, Segment: b.Segment, Order: b.Order, Uneven: b.Uneven,
	}
	if shape.Rank < 0 {
		panic("sched: an algorithm takes a subset that lacks its own rank")
	}
	return &Builder{Shape: shape, record: b.record, members: ranks}
}

// Call returns a builder on which an algorithm writes a collective of b's ranks as part of b's schedule.
// In and out lie apart, or are the same span.
func (b *Builder) Call(c Collective, root int, out, in Span) *Builder {
	call := *b
	inBlocks, _ := c.Blocks(b.Size)
	call.Collective, call.Root, call.InPlace = c, root, in.same(out)
	call.Count = in.len / inBlocks
	call.Stride = call.Count
	call.In, call.Out = in, out
	call.In.ranks, call.Out.ranks = b.Size, b.Size
	return &call
}
