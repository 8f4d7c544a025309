package bench

import "strings"

const (
	allReduce     = "allreduce"
	reduce        = "reduce"
	broadcast     = "broadcast"
	allGather     = "allgather"
	reduceScatter = "reducescatter"
	allToAll      = "alltoall"
	barrier       = "barrier"
	sendRecv      = "sendrecv"
)

// A collective is an operation that can be measured.
type collective struct {
	name            string
	reduces, rooted bool
	blocked         bool // its longer buffer has a block for each rank
}

var collectives = []collective{
	{name: allReduce, reduces: true},
	{name: reduce, reduces: true, rooted: true},
	{name: broadcast, rooted: true},
	{name: allGather, blocked: true},
	{name: reduceScatter, reduces: true, blocked: true},
	{name: allToAll, blocked: true},
	{name: barrier},
	{name: sendRecv},
}

// Collectives returns the names of what can be measured. In sendrecv each rank sends to the next on a ring.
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

func (c collective) blocks(ranks int) int {
	if c.blocked {
		return ranks
	}
	return 1
}

// busFactor turns algorithm bandwidth into bus bandwidth.
func (c collective) busFactor(ranks int) float64 {
	others := float64(ranks-1) / float64(ranks)
	switch {
	case c.name == allReduce:
		return 2 * others
	case c.blocked:
		return others
	}
	return 1
}
