package bench

import (
	"strings"

	"github.com/tutti/tutti/internal/sched"
)

const (
	allReduce      = "allreduce"
	reduce         = "reduce"
	broadcast      = "broadcast"
	allGather      = "allgather"
	reduceScatter  = "reducescatter"
	allToAll       = "alltoall"
	gather         = "gather"
	scatter        = "scatter"
	scan           = "scan"
	exScan         = "exscan"
	gatherV        = "gatherv"
	scatterV       = "scatterv"
	allGatherV     = "allgatherv"
	allToAllV      = "alltoallv"
	reduceScatterV = "reducescatterv"
	barrier        = "barrier"
	sendRecv       = "sendrecv"
)

// A collective is an operation that can be measured.
type collective struct {
	name   string
	kind   sched.Collective // none for sendrecv
	uneven bool
}

var collectives = []collective{
	{name: allReduce, kind: sched.AllReduce},
	{name: reduce, kind: sched.Reduce},
	{name: broadcast, kind: sched.Broadcast},
	{name: allGather, kind: sched.AllGather},
	{name: reduceScatter, kind: sched.ReduceScatter},
	{name: allToAll, kind: sched.AllToAll},
	{name: gather, kind: sched.Gather},
	{name: scatter, kind: sched.Scatter},
	{name: scan, kind: sched.Scan},
	{name: exScan, kind: sched.ExScan},
	{name: gatherV, kind: sched.Gather, uneven: true},
	{name: scatterV, kind: sched.Scatter, uneven: true},
	{name: allGatherV, kind: sched.AllGather, uneven: true},
	{name: allToAllV, kind: sched.AllToAll, uneven: true},
	{name: reduceScatterV, kind: sched.ReduceScatter, uneven: true},
	{name: barrier, kind: sched.Barrier},
	{name: sendRecv},
}

// Collectives returns the names of what [Run] can measure. In sendrecv each rank sends to the next on a ring.
func Collectives() []string {
	var names []string
	for _, c := range collectives {
		names = append(names, c.name)
	}
	return names
}

// collectiveNamed also takes spellings such as all_reduce and reduce-scatter. It returns the zero value for others.
func collectiveNamed(name string) collective {
	name = strings.NewReplacer("_perf", "", "_", "", "-", "").Replace(strings.ToLower(name))
	for _, c := range collectives {
		if c.name == name {
			return c
		}
	}
	return collective{}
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
	case c.name == allReduce:
		return 2 * others
	case c.blocked():
		return others
	}
	return 1
}
