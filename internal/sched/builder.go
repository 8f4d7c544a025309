package sched

import (
	"fmt"
	"slices"
)

// A Builder records the steps of one rank's schedule. An algorithm writes them as straight-line code,
// and steps that touch different memory are free to run in any order.
type Builder struct {
	Shape
	// In and Out are the call's buffers. In place they overlap, and for a broadcast they are the same.
	In, Out Span
	// OneHost is for an algorithm to set on a subset whose ranks share a host.
	OneHost bool

	*record
	members []int // the real rank of each; nil unless it is a subset
}

// A record is a schedule in the making. A builder shares it with those made from it.
type record struct {
	whole       Shape
	steps       []Step
	scratch     int
	sent, recvd map[int]uint32
}

// Build returns the schedule that write describes for a shape.
func Build(shape Shape, write func(*Builder)) *Schedule {
	inBlocks, outBlocks := shape.Collective.Blocks(shape.Size)
	if shape.Collective.Rooted() && shape.Rank != shape.Root && inBlocks != outBlocks {
		shape.InPlace = false // only the root has the longer buffer, in which the shorter would lie
	}
	b := &Builder{
		Shape:  shape,
		In:     Span{buf: In, len: inBlocks * shape.Count, ranks: shape.Size},
		Out:    Span{buf: Out, len: outBlocks * shape.Count, ranks: shape.Size},
		record: &record{whole: shape, sent: map[int]uint32{}, recvd: map[int]uint32{}},
	}
	switch {
	case !shape.InPlace && shape.Collective != Broadcast:
	case inBlocks < outBlocks:
		b.In = b.Out.Block(b.Rank)
	case inBlocks > outBlocks:
		b.Out = b.In.Block(b.Rank)
	default:
		b.In = b.Out
	}
	write(b)

	order(b.steps)
	schedule := &Schedule{Steps: b.steps}
	for i := range b.steps {
		if dst := b.steps[i].Dst; dst.Buf == Scratch {
			schedule.Scratch = max(schedule.Scratch, dst.Off+dst.Len)
		}
	}
	return schedule
}

// Wrap returns rank i, counting round the ring in either direction.
func (b *Builder) Wrap(i int) int { return (i%b.Size + b.Size) % b.Size }

// Left returns the previous rank on the ring.
func (b *Builder) Left() int { return b.Wrap(b.Rank - 1) }

// Right returns the next rank on the ring.
func (b *Builder) Right() int { return b.Wrap(b.Rank + 1) }

// Scratch returns n elements of working memory.
func (b *Builder) Scratch(n int) Span {
	b.scratch += n
	return Span{buf: Scratch, off: b.scratch - n, len: n, ranks: b.Size}
}

// Send sends src to peer. The k-th send to a peer meets that peer's k-th receive from this rank.
// Empty spans travel too, so that ranks that disagree about a call find out.
func (b *Builder) Send(peer int, src Span) { b.add(Send, peer, Span{}, src, Span{}) }

// Recv receives dst from peer.
func (b *Builder) Recv(peer int, dst Span) { b.add(Recv, peer, dst, Span{}, Span{}) }

// RecvReduce sets dst to src combined with what peer sends, the lower rank's operand first.
// dst is either src or apart from it.
func (b *Builder) RecvReduce(peer int, dst, src Span) {
	first := len(b.steps)
	b.RecvReduceAfter(peer, dst, src)
	for i := first; i < len(b.steps); i++ {
		b.steps[i].TheirsFirst = b.steps[i].Peer < b.whole.Rank
	}
}

// RecvReduceAfter is RecvReduce with src first, whichever rank is lower.
func (b *Builder) RecvReduceAfter(peer int, dst, src Span) {
	mustMatch(dst, src)
	b.add(RecvReduce, peer, dst, src, Span{})
}

// Multicast sends each of some peers what is meant for it. Where they share memory with this rank, and have been sent
// equally many messages, that is one write to its arena.
func (b *Builder) Multicast(peers []int, meantFor func(peer int) Span) {
	first := len(b.steps)
	for _, peer := range peers {
		b.Send(peer, meantFor(peer))
	}
	sends := b.steps[first:]
	if len(sends) > 0 && len(sends) == len(peers) && !slices.ContainsFunc(sends, func(s Step) bool { return s.Tag != sends[0].Tag }) {
		b.steps = slices.Insert(b.steps, first, Step{Verb: Multicast, Tag: sends[0].Tag, Sends: int32(len(sends))})
	}
}

// Copy sets dst to src, unless they are the same span.
func (b *Builder) Copy(dst, src Span) {
	mustMatch(dst, src)
	if !dst.same(src) && dst.len > 0 {
		b.add(Copy, 0, dst, src, Span{})
	}
}

// Reduce sets dst to first combined with second, in that order. dst is one of them, or apart from both.
func (b *Builder) Reduce(dst, first, second Span) {
	mustMatch(dst, first)
	mustMatch(dst, second)
	if dst.len > 0 {
		b.add(Combine, 0, dst, first, second)
	}
}

// Fence makes all later steps wait for all earlier ones. It orders steps that carry no data.
func (b *Builder) Fence() { b.steps = append(b.steps, Step{Verb: Fence}) }

func mustMatch(dst, src Span) {
	if dst.len != src.len {
		panic(fmt.Sprintf("sched: an algorithm pairs spans of %d and %d elements", dst.len, src.len))
	}
}

// add records one step, or one a block where blocks do not adjoin.
func (b *Builder) add(verb Verb, peer int, dst, src, src2 Span) {
	if b.members != nil && verb <= RecvReduce {
		peer = b.members[peer]
	}
	pieces := 1
	if b.whole.Stride != b.whole.Count {
		pieces = max(max(dst.len, src.len)/b.whole.Count, 1)
	}
	if cap(b.steps)-len(b.steps) < pieces {
		b.steps = slices.Grow(b.steps, len(b.steps)+pieces) // append would grow a long schedule only by a quarter
	}
	for i := range pieces {
		step := Step{Verb: verb, Peer: peer, Dst: b.region(dst, i, pieces), Src: b.region(src, i, pieces), Src2: b.region(src2, i, pieces)}
		switch verb {
		case Send:
			step.Tag = b.sent[peer]
			b.sent[peer]++
		case Recv, RecvReduce:
			step.Tag = b.recvd[peer]
			b.recvd[peer]++
		}
		b.steps = append(b.steps, step)
	}
}

// region returns where the i-th piece of s lies.
func (r *record) region(s Span, i, pieces int) Region {
	if s.len == 0 {
		return Region{}
	}
	if pieces > 1 {
		s = s.Part(i, pieces)
	}
	whole := &r.whole
	if s.buf != Scratch && whole.Stride != whole.Count {
		s.off = s.off/whole.Count*whole.Stride + s.off%whole.Count
	}
	return Region{Buf: s.buf, Off: s.off * whole.ElemSize, Len: s.len * whole.ElemSize}
}
