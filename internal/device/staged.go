package device

import (
	"cmp"

	"github.com/tutti/tutti/internal/sched"
)

// staged runs the collective on the host, on a piece of every block at a time. While the host works on one piece,
// the next is downloaded and the last uploaded.
func (c *collective) staged(k *kit) error {
	in, out := c.kind.Blocks(c.size)
	size, most := c.Call.Elem.Size, max(in, out)
	length := max(c.device.Stage/most/size, 1) * size
	stages, err := k.stages(4, max(c.device.Stage, length*most))
	if err != nil {
		return err
	}
	download := func(i int) (whole []byte, packed [][]byte) {
		whole, packed = pack(stages[i%2], c.src, i, length)
		for b, block := range c.src {
			k.down.download(packed[b], piece(block, i, length))
		}
		return whole, packed
	}
	nextSrc, nextBlocks := download(0)
	for i := range pieces(c.longest, length) {
		if err := k.down.wait(); err != nil {
			return err
		}
		src, srcBlocks := nextSrc, nextBlocks
		nextSrc, nextBlocks = download(i + 1)
		dst, dstBlocks := pack(stages[2+i%2], c.dst, i, length)
		if c.kind == sched.Broadcast && c.rank == c.root {
			dst, src = src, nil
		}
		if err := cmp.Or(c.Do(c.on(dst, src, dstBlocks, srcBlocks)), k.up.wait()); err != nil {
			return err
		}
		for b := 0; b < len(c.dst) && c.Call.Writes(c.rank); b++ {
			k.up.upload(piece(c.dst[b], i, length), dstBlocks[b])
		}
	}
	return nil
}

// pack finds room in a stage for the i-th piece of each block, end to end.
func pack(stage []byte, blocks [][]byte, i, length int) (whole []byte, packed [][]byte) {
	used := 0
	for _, block := range blocks {
		n := len(piece(block, i, length))
		packed, used = append(packed, stage[used:used+n]), used+n
	}
	return stage[:used], packed
}
