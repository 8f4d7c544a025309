// Package verify proves a collective's schedules right by running all ranks on symbols instead of numbers.
//
// It checks that sends and receives pair up; that there is no deadlock even if no message is buffered; that steps
// which touch the same memory are ordered; that nothing unwritten is read, and no input written; and that every output
// holds each contribution once, in rank order if the method says so, and as the same expression on every rank.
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
	InPlace                uint64 // a bit for each rank that works in place
}

// A Cost is what a collective takes if a rank can send one message and receive one in each round.
type Cost struct {
	Rounds    int
	MostSent  int // bytes, by one rank
	TotalSent int
}

// Build returns every rank's schedule for a case.
func Build(c Case, write func(*sched.Builder)) []*sched.Schedule {
	schedules := make([]*sched.Schedule, c.Size)
	for rank := range schedules {
		schedules[rank] = sched.Build(sched.Shape{
			Collective: c.Collective, Rank: rank, Size: c.Size, Root: c.Root, InPlace: c.inPlace(rank),
			ElemSize: 1, Count: c.Count, Stride: c.Stride, Segment: c.Segment,
		}, write)
	}
	return schedules
}

func (c Case) inPlace(rank int) bool {
	return c.InPlace>>rank&1 != 0 && (c.Collective != sched.Reduce || rank == c.Root)
}

// Check runs the schedules of a case. With ordered, operands must be combined in rank order.
func Check(c Case, schedules []*sched.Schedule, ordered bool) (Cost, error) {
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
	cost, err := simulate(ranks)
	if err != nil {
		return Cost{}, err
	}
	for _, r := range ranks {
		if err := r.checkResult(c, ranks[0], ordered); err != nil {
			return Cost{}, fmt.Errorf("rank %d: %w", r.number, err)
		}
	}
	return cost, nil
}

func (r *rank) checkResult(c Case, first *rank, ordered bool) error {
	everyone := ^uint64(0) >> (MaxRanks - c.Size)
	if c.Collective == sched.Barrier && r.heardOf != everyone {
		return fmt.Errorf("it can leave the barrier before ranks %b have entered", everyone&^r.heardOf)
	}
	if len(r.memory[sched.Out]) == 0 {
		return nil
	}
	_, blocks := c.Collective.Blocks(c.Size)
	for block := range blocks {
		for i := range c.Count {
			want := symbol{ranks: everyone, index: i}
			switch c.Collective {
			case sched.Broadcast:
				want.ranks = 1 << c.Root
			case sched.AllGather, sched.AllToAll:
				want.ranks = 1 << block
			}
			if c.Collective == sched.ReduceScatter || c.Collective == sched.AllToAll {
				want.index += r.number * c.Stride
			}
			at := block*c.Stride + i
			switch got := r.memory[sched.Out][at].symbol; {
			case got.ranks != want.ranks || got.index != want.index:
				return fmt.Errorf("output %d holds %v, not %v", at, got, want)
			case ordered && got.shuffled:
				return fmt.Errorf("output %d is not combined in rank order", at)
			case c.Collective == sched.AllReduce && got != first.memory[sched.Out][at].symbol:
				return fmt.Errorf("output %d is not the same expression as on rank 0", at)
			}
		}
	}
	return nil
}
