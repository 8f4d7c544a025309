package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/base/units"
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
	halo          operation = "halo"
	many          operation = "many"
)

var (
	transports = []transport{shm, tcp}
	operations = []operation{"allreduce", "reduce", "broadcast", "allgather", reduceScatter, "alltoall", barrier, sendRecv, halo, many}
)

// A plan is what the user asked to have timed.
type plan struct {
	transports []transport
	ranks      []int
	operations []operation
	sizes      []size
	rounds     int
}

// A setup is a way to run a job.
type setup struct {
	Transport transport `json:"transport"`
	Ranks     int       `json:"ranks"`
}

func (s setup) String() string { return fmt.Sprintf("%s, %d ranks", s.Transport, s.Ranks) }

func defaultPlan() plan {
	return plan{transports, []int{2, 3, 8}, operations, []size{32, kib, 32 * kib, mib, 16 * mib}, 15}
}

func (p *plan) addFlags(flags *flag.FlagSet) {
	flags.Var(list[transport]{&p.transports, oneOf(transports)}, "transports", "a `list` of transports")
	flags.Var(list[int]{&p.ranks, parseRanks}, "ranks", "a `list` of rank counts")
	flags.Var(list[operation]{&p.operations, oneOf(operations)}, "ops", "a `list` of operations")
	flags.Var(list[size]{&p.sizes, parseSize}, "sizes", "a `list` of sizes of the whole buffer, in bytes, K or M")
	flags.IntVar(&p.rounds, "rounds", p.rounds, "how many turns each library has at each point")
}

func (p plan) check() error {
	if p.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if smallest, most := slices.Min(p.sizes), slices.Max(p.ranks); int(smallest/elementSize) < most {
		return fmt.Errorf("%s is less than an element for each of %d ranks; choose larger -sizes", smallest, most)
	}
	if len(p.operations) == 1 && len(p.sizesOf(p.operations[0])) == 0 {
		return fmt.Errorf("%s needs at least %s; choose larger -sizes", many, minMany)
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
	return slices.DeleteFunc(slices.Clone(p.sizes), func(s size) bool { return o == many && s < minMany })
}

// A size is the bytes of an operation's larger buffer.
type size int

const (
	elementSize size = 4
	kib         size = 1 << 10
	mib         size = 1 << 20
	// minMany has an element for each of the allreduces of many.
	minMany = 64 * elementSize
	// maxSize keeps counts well within C's int.
	maxSize = 1024 * mib
)

func parseSize(text string) (size, error) {
	bytes, ok := units.Parse(text)
	if !ok || bytes < 1 || bytes > int64(maxSize) || size(bytes)%elementSize != 0 {
		return 0, fmt.Errorf("%q is not a size such as 32, 4K or 16M: a multiple of %d bytes, up to %s", text, elementSize, maxSize)
	}
	return size(bytes), nil
}

func (s size) String() string {
	switch {
	case s >= mib && s%mib == 0:
		return fmt.Sprintf("%d MiB", s/mib)
	case s >= kib && s%kib == 0:
		return fmt.Sprintf("%d KiB", s/kib)
	}
	return fmt.Sprintf("%d B", s)
}
