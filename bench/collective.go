package bench

import (
	"path"
	"slices"
	"strings"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/sched"
)

const barrier, sendRecv = "barrier", "sendrecv"

// A collective is an operation that can be measured.
type collective struct {
	name   string
	kind   sched.Collective // none for sendrecv
	uneven bool
}

// Collectives returns the names of what [Run] can measure. In sendrecv each rank sends to the next on a ring.
func Collectives() []string {
	return []string{
		"allreduce", "reduce", "broadcast", "allgather", "reducescatter", "alltoall", "gather", "scatter", "scan", "exscan",
		"gatherv", "scatterv", "allgatherv", "alltoallv", "reducescatterv", barrier, sendRecv,
	}
}

// collectiveNamed also takes spellings such as reduce-scatter and ./build/all_reduce_perf. It returns the zero value for others.
func collectiveNamed(name string) collective {
	name = strings.NewReplacer("_perf", "", "_", "", "-", "").Replace(strings.ToLower(path.Base(name)))
	if !slices.Contains(Collectives(), name) {
		return collective{}
	}
	even, uneven := strings.CutSuffix(name, "v")
	for _, kind := range sched.Collectives() {
		if kind.String() == even {
			return collective{name, kind, uneven}
		}
	}
	return collective{name: sendRecv}
}

// gathers reports whether the output has a block from each rank.
func (c collective) gathers() bool {
	_, out := c.kind.Blocks(2)
	return out > 1
}

// scatters reports whether the input has a block for each rank.
func (c collective) scatters() bool {
	in, _ := c.kind.Blocks(2)
	return in > 1
}

func (c collective) blocked() bool { return c.gathers() || c.scatters() }

// busFactor turns algorithm bandwidth into bus bandwidth.
// An uneven collective has the factor of its even form, so that the two compare directly.
func (c collective) busFactor(ranks int) float64 {
	others := float64(ranks-1) / float64(ranks)
	switch {
	case c.kind == sched.AllReduce:
		return 2 * others
	case c.blocked():
		return others
	}
	return 1
}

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
