package device

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A collective is a call with its buffers cut into blocks: one, or one for each rank, or none where this rank has no such buffer.
type collective struct {
	*execution
	Call     call.Call // the execution's, or a part of one on lists
	kind     sched.Collective
	root     int
	src, dst [][]byte
	longest  int // the longest block on any rank, in bytes
}

func newCollective(ex *execution, whole call.Call) *collective {
	c := &collective{execution: ex, Call: whole, kind: whole.Collective, root: whole.Peer}
	in, out := c.kind.Blocks(c.Size)
	partedDst, partedSrc := whole.Parted()
	switch {
	case !whole.Reads(c.Rank):
	case c.kind == sched.Broadcast:
		c.src = [][]byte{whole.Dst}
	case partedSrc:
		c.src = whole.Extra.SrcParts
	default:
		c.src = cut(whole.Src, in, len(whole.Src)/max(in, 1))
	}
	switch {
	case c.kind.Rooted() && !whole.Writes(c.Rank):
	case partedDst:
		c.dst = whole.Extra.DstParts
	default:
		c.dst = cut(whole.Dst, out, len(whole.Dst)/max(out, 1))
	}
	for _, block := range slices.Concat(c.src, c.dst) {
		c.longest = max(c.longest, len(block))
	}
	return c
}

// cut returns the first n pieces of that length.
func cut(memory []byte, n, length int) [][]byte {
	parts := make([][]byte, n)
	for i := range parts {
		parts[i] = piece(memory, i, length)
	}
	return parts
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
				call.ErrMismatch, sender, incoming[from]/int64(size), c.Rank, len(block)/size)
		}
	}
	longest := []int64{int64(c.longest)}
	err := c.allReduce(kernel.Max, longest)
	c.longest = int(longest[0])
	return err
}

// staged runs the collective on the host, on a piece of every block at a time. While the host works on one piece,
// the next is downloaded and the previous one uploaded.
func (c *collective) staged(sb *stagingBuffers) error {
	in, out := c.kind.Blocks(c.Size)
	size, most := c.Call.Elem.Size, max(in, out)
	length := max(c.device.Staging/most/size, 1) * size
	pinned, err := sb.pinnedBuffers(4, max(c.device.Staging, length*most))
	if err != nil {
		return err
	}
	download := func(i int) (whole []byte, packed [][]byte) {
		whole, packed = pack(pinned[i%2], c.src, i, length)
		for b, block := range c.src {
			sb.down.download(packed[b], piece(block, i, length))
		}
		return whole, packed
	}
	nextSrc, nextBlocks := download(0)
	for i := range pieces(c.longest, length) {
		if err := sb.down.wait(); err != nil {
			return err
		}
		src, srcBlocks := nextSrc, nextBlocks
		nextSrc, nextBlocks = download(i + 1)
		dst, dstBlocks := pack(pinned[2+i%2], c.dst, i, length)
		if c.kind == sched.Broadcast && c.Rank == c.root {
			dst, src = src, nil
		}
		if err := cmp.Or(c.Do(c.on(dst, src, dstBlocks, srcBlocks)), sb.up.wait()); err != nil {
			return err
		}
		for b := 0; b < len(c.dst) && c.Call.Writes(c.Rank); b++ {
			sb.up.upload(piece(c.dst[b], i, length), dstBlocks[b])
		}
	}
	return nil
}

// pack lays out the i-th piece of each block in a staging buffer, end to end.
func pack(stage []byte, blocks [][]byte, i, length int) (whole []byte, packed [][]byte) {
	used := 0
	for _, block := range blocks {
		n := len(piece(block, i, length))
		packed, used = append(packed, stage[used:used+n]), used+n
	}
	return stage[:used], packed
}
