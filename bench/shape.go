package bench

import "github.com/tutti/tutti/comm"

// A shape is how the longer buffer of a call divides into blocks.
type shape struct {
	collective
	blocks int // one for each rank, or 1
	length int // elements in all blocks
}

// shapeOf returns the largest shape that fits in size bytes.
func (v variant) shapeOf(size int64, ranks int) shape {
	s := shape{collective: v.collective, blocks: 1, length: int(size / int64(v.typ.Size()))}
	if v.blocked() {
		s.blocks = ranks
	}
	if !v.uneven {
		s.length -= s.length % s.blocks
	}
	return s
}

// edge returns the number of elements before block i. Uneven blocks grow as 1 : 2 : 3 and so on.
func (s shape) edge(i int) int {
	if !s.uneven {
		return s.length / s.blocks * i
	}
	triangle := func(n int) int64 { return int64(n) * int64(n+1) / 2 }
	length, before, all := int64(s.length), triangle(i), triangle(s.blocks)
	return int(length/all*before + length%all*before/all) // length*before/all, without overflow
}

// block returns where block i lies in a rank's longer buffer.
func (s shape) block(rank, i int) (from, to int) {
	if s.name != "alltoallv" {
		return s.edge(i), s.edge(i + 1)
	}
	// Rank r's first block has the r'th length. Any two ranks then send each other equally much, which working in place requires.
	turn, start := rank+i, -s.edge(rank)
	if turn >= s.blocks {
		turn, start = turn-s.blocks, start+s.length
	}
	return start + s.edge(turn), start + s.edge(turn+1)
}

// cut divides a rank's longer buffer into its blocks.
func cut[B comm.Buffer](s shape, rank int, buf B, slice func(buf B, from, to int) B) []B {
	parts := make([]B, s.blocks)
	for i := range parts {
		from, to := s.block(rank, i)
		parts[i] = slice(buf, from, to)
	}
	return parts
}
