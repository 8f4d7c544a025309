package device

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A collective is a call with its buffers cut into blocks: one, or one for each rank, or none where this rank has no such buffer.
type collective struct {
	*execution
	kind       sched.Collective
	rank, size int
	root       int
	src, dst   [][]byte
	longest    int // the longest block on any rank, in bytes
}

func newCollective(ex *execution) *collective {
	whole := &ex.Call
	c := &collective{execution: ex, kind: whole.Collective, rank: ex.Rank, size: ex.Size, root: whole.Peer}
	in, out := c.kind.Blocks(c.size)
	partedDst, partedSrc := whole.Parted()
	switch {
	case !whole.Reads(c.rank):
	case c.kind == sched.Broadcast:
		c.src = [][]byte{whole.Dst}
	case partedSrc:
		c.src = whole.Extra.SrcParts
	default:
		c.src = blocks(whole.Src, in)
	}
	switch {
	case c.kind.Rooted() && !whole.Writes(c.rank):
	case partedDst:
		c.dst = whole.Extra.DstParts
	default:
		c.dst = blocks(whole.Dst, out)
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
func (c *collective) on(dst, src []byte, dstBlocks, srcBlocks [][]byte) call.Call {
	whole := c.Call
	whole.Dst, whole.Src, whole.Extra = dst, src, nil
	if c.Call.Uneven() {
		whole.Extra = &call.Extra{Uneven: true}
		partedDst, partedSrc := whole.Parted()
		if partedDst {
			whole.Dst, whole.Extra.DstParts = nil, dstBlocks
		}
		if partedSrc {
			whole.Src, whole.Extra.SrcParts = nil, srcBlocks
		}
	}
	return whole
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
	if err := c.Do(call.Call{Collective: c.kind, Peer: c.root, Elem: number, Dst: element.Bytes(incoming), Src: element.Bytes(sent)}); err != nil {
		return err
	}
	for from, block := range c.dst {
		if size := c.Call.Elem.Size; incoming[from] != int64(len(block)) {
			sender := from
			if c.kind == sched.Scatter {
				sender = c.root
			}
			return fmt.Errorf("%w: rank %d sends %d elements to rank %d, which has a part of %d for them; make the lengths agree",
				call.ErrMismatch, sender, incoming[from]/int64(size), c.rank, len(block)/size)
		}
	}
	longest := int64(c.longest)
	err := c.Do(call.Call{Collective: sched.AllReduce, Op: kernel.Max, Elem: number, Dst: bytesOf(&longest), Src: bytesOf(&longest)})
	c.longest = int(longest)
	return err
}
