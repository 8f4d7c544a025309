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

func (b buffer) whole(memory []int32) []int32 { return memory[b.at:b.end()] }

func (b buffer) parts(memory []int32) [][]int32 {
	parts, _ := comm.Cut(b.whole(memory), b.blocks...) // they fit exactly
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

// Calls returns this rank's calls for the case, and a function that checks all of its memory afterwards.
func (k Case) Calls(c *comm.Comm) (calls []comm.Call, check func() error) {
	rank, ranks := c.Rank(), c.Size()
	dst, src := k.place(rank, ranks)
	memory := make([]int32, max(src.end(), dst.end())+gap)
	for block, part := range src.parts(memory) {
		k.input(part, rank, block)
	}
	expected := slices.Clone(memory)
	for block, part := range dst.parts(expected) {
		k.output(part, rank, ranks, block)
	}
	if k.Collective == "sendrecv" {
		calls = append(calls,
			comm.Send(src.whole(memory), (rank+1)%ranks, k.Salt), comm.Recv(dst.whole(memory), (rank+ranks-1)%ranks, k.Salt))
		return calls, func() error { return k.compare(memory, expected, dst.at) }
	}
	if !k.Inbox {
		return []comm.Call{k.call(memory, dst, src).Using(k.Algorithm)}, func() error { return k.compare(memory, expected, dst.at) }
	}
	var in comm.Inbox[int32]
	return []comm.Call{k.inboxCall(&in, memory, src).Using(k.Algorithm)}, func() error {
		if !slices.EqualFunc(in.Parts, dst.parts(expected), slices.Equal) {
			return fmt.Errorf("wrong parts in %+v", k)
		}
		copy(dst.whole(memory), in.Data)
		return k.compare(memory, expected, dst.at)
	}
}

func (k Case) compare(memory, expected []int32, dstAt int) error {
	for i := range memory {
		if memory[i] != expected[i] {
			return fmt.Errorf("wrong result in %+v: dst[%d] is %d, not %d", k, i-dstAt, memory[i], expected[i])
		}
	}
	return nil
}

func (k Case) call(memory []int32, to, from buffer) comm.Call {
	switch dst, src := to.whole(memory), from.whole(memory); k.Collective {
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
		return comm.GatherV(to.parts(memory), src, k.Root)
	case "scatterv":
		return comm.ScatterV(dst, from.parts(memory), k.Root)
	case "allgatherv":
		return comm.AllGatherV(to.parts(memory), src)
	case "reducescatterv":
		return comm.ReduceScatterV(dst, from.parts(memory), k.Op)
	case "alltoallv":
		return comm.AllToAllV(to.parts(memory), from.parts(memory))
	}
	return comm.Barrier()
}

func (k Case) inboxCall(in *comm.Inbox[int32], memory []int32, src buffer) comm.Call {
	switch k.Collective {
	case "broadcast":
		return in.Broadcast(src.whole(memory), k.Root)
	case "gatherv":
		return in.Gather(src.whole(memory), k.Root)
	case "scatterv":
		return in.Scatter(src.parts(memory), k.Root)
	case "allgatherv":
		return in.AllGather(src.whole(memory))
	}
	return in.AllToAll(src.parts(memory))
}
