package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
)

type (
	transport string
	operation string
)

const (
	shm transport = "shm"
	tcp transport = "tcp"

	barrier       operation = "barrier"
	reduceScatter operation = "reducescatter"
	sendRecv      operation = "sendrecv"
)

var (
	transports = []transport{shm, tcp}
	operations = []operation{"allreduce", "reduce", "broadcast", "allgather", reduceScatter, "alltoall", barrier, sendRecv}
)

// A plan is what the user asked to have timed.
type plan struct {
	transports []transport
	ranks      []int
	operations []operation
	sizes      []size
	runs       int
}

// A setup is a way to run a job.
type setup struct {
	Transport transport `json:"transport"`
	Ranks     int       `json:"ranks"`
}

func (s setup) String() string { return fmt.Sprintf("%s, %d ranks", s.Transport, s.Ranks) }

func defaultPlan() plan {
	return plan{transports, []int{2, 3, 8}, operations, []size{32, kib, 32 * kib, mib, 16 * mib}, 3}
}

func (p *plan) addFlags(flags *flag.FlagSet) {
	flags.Var(list[transport]{&p.transports, oneOf(transports)}, "transports", "a `list` of transports")
	flags.Var(list[int]{&p.ranks, parseRanks}, "ranks", "a `list` of rank counts")
	flags.Var(list[operation]{&p.operations, oneOf(operations)}, "ops", "a `list` of operations")
	flags.Var(list[size]{&p.sizes, parseSize}, "sizes", "a `list` of sizes of the whole buffer, in bytes, K or M")
	flags.IntVar(&p.runs, "runs", p.runs, "how many interleaved runs to take the median of")
}

func (p plan) check() error {
	if p.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	if smallest, most := slices.Min(p.sizes), slices.Max(p.ranks); int(smallest/elementSize) < most {
		return fmt.Errorf("%s is less than an element for each of %d ranks; choose larger -sizes", smallest, most)
	}
	return nil
}

func (p plan) setups() (all []setup) {
	for _, t := range p.transports {
		for _, ranks := range p.ranks {
			all = append(all, setup{t, ranks})
		}
	}
	return all
}

func (p plan) sizesOf(o operation) []size {
	if o == barrier {
		return []size{0}
	}
	return p.sizes
}
