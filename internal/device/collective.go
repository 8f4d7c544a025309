package device

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// A collective is a call with its buffers cut into blocks: one, or one for each rank, or none where this rank has no such buffer.
type collective struct {
	execution
	kind       sched.Collective
	rank, size int
	root       int
	src, dst   [][]byte
	longest    int // the longest block on any rank, in bytes
}

func newCollective(ex execution) *collective {
	call := &ex.Call
	c := &collective{execution: ex, kind: call.Collective, rank: ex.Team.Rank, size: ex.Team.Size, root: call.Peer}
	in, out := c.kind.Blocks(c.size)
	partedDst, partedSrc := call.Parted()
	switch {
	case !call.Reads(c.rank):
	case c.kind == sched.Broadcast:
		c.src = [][]byte{call.Dst}
	case partedSrc:
		c.src = call.Extra.SrcParts
	default:
		c.src = blocks(call.Src, in)
	}
	switch {
	case c.kind.Rooted() && !call.Writes(c.rank):
	case partedDst:
		c.dst = call.Extra.DstParts
	default:
		c.dst = blocks(call.Dst, out)
	}
	for _, side := range [][][]byte{c.src, c.dst} {
		for _, block := range side {
			c.longest = max(c.longest, len(block))
		}
	}
	return c
}

func blocks(memory []byte, n int) [][]byte {
	cut := make([][]byte, n)
	for i := range cut {
		cut[i] = piece(memory, i, len(memory)/n)
	}
	return cut
}

// on returns the same collective as a plain call on other memory, which is given both whole and in blocks.
func (c *collective) on(dst, src []byte, dstBlocks, srcBlocks [][]byte) engine.Call {
	call := c.Call
	call.Dst, call.Src, call.Extra = dst, src, nil
	if c.Call.Uneven() {
		call.Extra = &engine.Extra{Uneven: true}
		partedDst, partedSrc := call.Parted()
		if partedDst {
			call.Dst, call.Extra.DstParts = nil, dstBlocks
		}
		if partedSrc {
			call.Src, call.Extra.SrcParts = nil, srcBlocks
		}
	}
	return call
}

// agreeOnLengths checks the uneven calls in which only the sender and the receiver know a block's length, since no path
// would notice a disagreement. It also tells every rank the longest block.
func (c *collective) agreeOnLengths() error {
	if !c.Call.Uneven() || c.kind == sched.AllGather || c.kind == sched.ReduceScatter {
		return nil
	}
	sent, incoming := make([]int64, len(c.src)), make([]int64, len(c.dst))
	for i, block := range c.src {
		sent[i] = int64(len(block))
	}
	number := element.Of[int64]()
	if err := c.Do(engine.Call{Collective: c.kind, Peer: c.root, Elem: number, Dst: element.Bytes(incoming), Src: element.Bytes(sent)}); err != nil {
		return err
	}
	for from, block := range c.dst {
		if size := c.Call.Elem.Size; incoming[from] != int64(len(block)) {
			sender := from
			if c.kind == sched.Scatter {
				sender = c.root
			}
			return fmt.Errorf("%w: rank %d sends %d elements to rank %d, which has a part of %d for them; make the lengths agree",
				engine.ErrMismatch, sender, incoming[from]/int64(size), c.rank, len(block)/size)
		}
	}
	longest := int64(c.longest)
	err := c.Do(engine.Call{Collective: sched.AllReduce, Op: kernel.Max, Elem: number, Dst: bytesOf(&longest), Src: bytesOf(&longest)})
	c.longest = int(longest)
	return err
}
