package device

import (
	"cmp"

	"github.com/tutti/tutti/internal/sched"
)

// staged runs the collective on the host, on a piece of every block at a time. While the host works on one piece,
// the next is downloaded and the previous one uploaded.
func (c *collective) staged(sb *stagingBuffers) error {
	in, out := c.kind.Blocks(c.size)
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
		if c.kind == sched.Broadcast && c.rank == c.root {
			dst, src = src, nil
		}
		if err := cmp.Or(c.Do(c.on(dst, src, dstBlocks, srcBlocks)), sb.up.wait()); err != nil {
			return err
		}
		for b := 0; b < len(c.dst) && c.Call.Writes(c.rank); b++ {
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
