package reference

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A Case is one call on int32 data.
type Case struct {
	Collective string // as algo.For takes it, or "sendrecv"
	Algorithm  algo.Algorithm
	Count      int // in a block; a V call also has shorter and empty ones
	Op         op.Op
	Root       int
	InPlace    bool // in an alltoallv, on all ranks or none
	Inbox      bool // takes the place of dst
	Salt       int  // varies the data and the lengths of parts, and is the tag of a sendrecv
}

// A buffer is blocks that lie end to end in a rank's memory.
type buffer struct {
	at     int
	blocks []int
}

// start returns where a block starts, or for the number of blocks where the buffer ends.
func (b buffer) start(block int) int {
	at := b.at
	for _, n := range b.blocks[:block] {
		at += n
	}
	return at
}

func (b buffer) end() int { return b.start(len(b.blocks)) }

// A view returns a stretch of a rank's memory as a buffer for a call.
type view[B comm.Buffer] func(from, to int) B

func viewOf(memory []int32) view[[]int32] {
	return func(from, to int) []int32 { return memory[from:to:to] }
}

func (v view[B]) whole(b buffer) B { return v(b.at, b.end()) }

func (v view[B]) parts(b buffer) []B {
	parts, at := make([]B, len(b.blocks)), b.at
	for i, n := range b.blocks {
		parts[i], at = v(at, at+n), at+n
	}
	return parts
}

// gap is left round the buffers, so that a stray write shows.
const gap = 3

// place lays out a rank's buffers in one array.
func (k Case) place(rank, ranks int) (dst, src buffer) {
	dst.blocks, src.blocks = k.blocks(rank, ranks)
	dst.at, src.at = gap, gap
	switch inPlace := k.InPlace && k.Collective != "sendrecv" || k.Collective == "broadcast"; {
	case !inPlace || k.Inbox || dst.blocks == nil || src.blocks == nil:
		dst.at = src.end() + gap
	case len(dst.blocks) > len(src.blocks):
		src.at = dst.start(rank)
	case len(src.blocks) > len(dst.blocks):
		dst.at = src.start(rank)
	}
	return dst, src
}

// fill returns a rank's memory before the call, and as it should be afterwards.
func (k Case) fill(rank, ranks int) (memory, expected []int32) {
	dst, src := k.place(rank, ranks)
	memory = make([]int32, max(src.end(), dst.end())+gap)
	for block, part := range viewOf(memory).parts(src) {
		k.input(part, rank, block)
	}
	expected = slices.Clone(memory)
	for block, part := range viewOf(expected).parts(dst) {
		k.output(part, rank, ranks, block)
	}
	return memory, expected
}

// Calls returns this rank's calls for the case, and a function that checks all of its memory afterwards.
func (k Case) Calls(c *comm.Comm) (calls []comm.Call, check func() error) {
	dst, src := k.place(c.Rank(), c.Size())
	memory, expected := k.fill(c.Rank(), c.Size())
	if !k.Inbox || k.Collective == "sendrecv" {
		return viewOf(memory).calls(k, c), func() error { return k.compare(memory, expected, dst.at) }
	}
	var in comm.Inbox[int32]
	return []comm.Call{k.inboxCall(&in, viewOf(memory), src).Using(k.Algorithm)}, func() error {
		if !slices.EqualFunc(in.Parts, viewOf(expected).parts(dst), slices.Equal) {
			return fmt.Errorf("wrong parts in %+v", k)
		}
		copy(viewOf(memory).whole(dst), in.Data)
		return k.compare(memory, expected, dst.at)
	}
}

func (v view[B]) calls(k Case, c *comm.Comm) []comm.Call {
	rank, ranks := c.Rank(), c.Size()
	dst, src := k.place(rank, ranks)
	if k.Collective == "sendrecv" {
		return []comm.Call{comm.Send(v.whole(src), (rank+1)%ranks, k.Salt), comm.Recv(v.whole(dst), (rank+ranks-1)%ranks, k.Salt)}
	}
	return []comm.Call{v.call(k, dst, src).Using(k.Algorithm)}
}

func (k Case) compare(memory, expected []int32, dstAt int) error {
	for i := range memory {
		if memory[i] != expected[i] {
			return fmt.Errorf("wrong result in %+v: dst[%d] is %d, not %d", k, i-dstAt, memory[i], expected[i])
		}
	}
	return nil
}

func (v view[B]) call(k Case, to, from buffer) comm.Call {
	switch dst, src := v.whole(to), v.whole(from); k.Collective {
	case "allreduce":
		return comm.AllReduce(dst, src, k.Op)
	case "reduce":
		return comm.Reduce(dst, src, k.Op, k.Root)
	case "broadcast":
		return comm.Broadcast(dst, k.Root)
	case "allgather":
		return comm.AllGather(dst, src)
	case "reducescatter":
		return comm.ReduceScatter(dst, src, k.Op)
	case "alltoall":
		return comm.AllToAll(dst, src)
	case "gather":
		return comm.Gather(dst, src, k.Root)
	case "scatter":
		return comm.Scatter(dst, src, k.Root)
	case "scan":
		return comm.Scan(dst, src, k.Op)
	case "exscan":
		return comm.ExScan(dst, src, k.Op)
	case "gatherv":
		return comm.GatherV(v.parts(to), src, k.Root)
	case "scatterv":
		return comm.ScatterV(dst, v.parts(from), k.Root)
	case "allgatherv":
		return comm.AllGatherV(v.parts(to), src)
	case "reducescatterv":
		return comm.ReduceScatterV(dst, v.parts(from), k.Op)
	case "alltoallv":
		return comm.AllToAllV(v.parts(to), v.parts(from))
	}
	return comm.Barrier()
}

func (k Case) inboxCall(in *comm.Inbox[int32], v view[[]int32], src buffer) comm.Call {
	switch k.Collective {
	case "broadcast":
		return in.Broadcast(v.whole(src), k.Root)
	case "gatherv":
		return in.Gather(v.whole(src), k.Root)
	case "scatterv":
		return in.Scatter(v.parts(src), k.Root)
	case "allgatherv":
		return in.AllGather(v.whole(src))
	}
	return in.AllToAll(v.parts(src))
}
