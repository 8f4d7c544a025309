package bench

import (
	"slices"
	"strings"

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

// collectiveNamed also takes spellings such as all_reduce and reduce-scatter. It returns the zero value for others.
func collectiveNamed(name string) collective {
	name = strings.NewReplacer("_perf", "", "_", "", "-", "").Replace(strings.ToLower(name))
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
