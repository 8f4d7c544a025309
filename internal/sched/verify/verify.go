// Package verify proves a collective's schedules right by running all ranks on symbols instead of numbers.
//
// It checks that sends and receives pair up; that there is no deadlock even if no message is buffered; that steps
// which touch the same memory are ordered; that nothing unwritten is read, and no input written; and that every output
// holds each contribution once, in the order that the method claims, and in an allreduce as the same expression on
// every rank. It also checks a method's claim to work with uneven counts, and counts what crosses between hosts.
package verify

import (
	"fmt"

	"github.com/tutti/tutti/internal/sched"
)

// MaxRanks is the most ranks that a symbol can keep track of.
const MaxRanks = 64

// A Case is one call of a collective on all ranks. Its elements are one byte long.
type Case struct {
	Collective             sched.Collective
	Size, Root             int
	Count, Stride, Segment int
	InPlace                uint64      // a bit for each rank that works in place
	Uneven                 bool        // each block has a length of its own; Count and Stride must be 1
	Relays                 bool        // as [sched.Method] says
	Hosts                  []int32     // a label for each rank; nil if all are on one host
	Order                  sched.Order // that the call needs
}

// Placement returns which ranks share a host.
func (c Case) Placement() *sched.Placement {
	if c.Hosts == nil {
		return sched.Place(c.Size, func(int) int32 { return 0 })
	}
	return sched.Place(c.Size, func(rank int) int32 { return c.Hosts[rank] })
}

// A Cost is what a collective takes if a rank can send one message and receive one in each round.
type Cost struct {
	Rounds    int
	MostSent  int // bytes, by one rank
	TotalSent int
}

// Build returns every rank's schedule for a case.
func Build(c Case, write func(*sched.Builder)) []*sched.Schedule {
	schedules, placement := make([]*sched.Schedule, c.Size), c.Placement()
	for rank := range schedules {
		schedules[rank] = sched.Build(sched.Shape{
			Collective: c.Collective, Rank: rank, Size: c.Size, Root: c.Root, InPlace: c.inPlace(rank),
			ElemSize: 1, Count: c.Count, Stride: c.Stride, Segment: c.Segment, Order: c.Order, Uneven: c.Uneven, Placement: placement,
		}, write)
	}
	return schedules
}

func (c Case) inPlace(rank int) bool {
	return c.InPlace>>rank&1 != 0 && (!c.Collective.Rooted() || rank == c.Root)
}

// Check runs the schedules of a case. Operands must be combined in the given order.
func Check(c Case, schedules []*sched.Schedule, order sched.Order) (Cost, error) {
	if c.Size > MaxRanks {
		return Cost{}, fmt.Errorf("cannot verify more than %d ranks", MaxRanks)
	}
	ranks := make([]*rank, c.Size)
	for i, schedule := range schedules {
		ranks[i] = newRank(c, i, schedule)
		if err := ranks[i].checkOrder(); err != nil {
			return Cost{}, fmt.Errorf("rank %d: %w", i, err)
		}
	}
	if err := pair(ranks); err != nil {
		return Cost{}, err
	}
	if c.Uneven {
		if err := checkUneven(c, ranks); err != nil {
			return Cost{}, err
		}
	}
	cost, err := simulate(ranks)
	if err != nil {
		return Cost{}, err
	}
	for _, r := range ranks {
		if err := r.checkResult(c, ranks[0], order); err != nil {
			return Cost{}, fmt.Errorf("rank %d: %w", r.number, err)
		}
	}
	return cost, nil
}
