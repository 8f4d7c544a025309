package verify

import (
	"fmt"
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// checkResult compares a rank's output with the collective's definition.
func (r *rank) checkResult(c Case, first *rank, order sched.Order) error {
	if everyone := below(c.Size); c.Collective == sched.Barrier && r.heardOf != everyone {
		return fmt.Errorf("it can leave the barrier before ranks %b have entered", everyone&^r.heardOf)
	}
	if len(r.memory[sched.Out]) == 0 || c.Collective == sched.ExScan && r.number == 0 {
		return nil
	}
	var fixed uint64
	if order == sched.FixedOrder && c.Collective.Reduces() {
		fixed = fixedShape(c.Collective, bits.OnesCount64(c.wanted(r.number, 0).ranks))
	}
	_, blocks := c.Collective.Blocks(c.Size)
	for block := range blocks {
		want := c.wanted(r.number, block)
		for at := block * c.Stride; at < block*c.Stride+c.Count; at++ {
			switch got := r.memory[sched.Out][at].symbol; {
			case got.ranks != want.ranks || got.index != want.index:
				return fmt.Errorf("output %d holds %v, not %v", at, got, want)
			case order >= sched.RankOrder && got.shuffled:
				return fmt.Errorf("output %d is not combined in rank order", at)
			case fixed != 0 && got.shape != fixed:
				return fmt.Errorf("output %d is not combined in the fixed order", at)
			case c.Collective == sched.AllReduce && got != first.memory[sched.Out][at].symbol:
				return fmt.Errorf("output %d is not the same expression as on rank 0", at)
			}
			want.index++
		}
	}
	return nil
}

// wanted returns what a block of a rank's output must start with.
func (c Case) wanted(rank, block int) symbol {
	want := symbol{ranks: below(c.Size)}
	switch c.Collective {
	case sched.Broadcast, sched.Scatter:
		want.ranks = 1 << c.Root
	case sched.AllGather, sched.Gather, sched.AllToAll:
		want.ranks = 1 << block
	case sched.Scan:
		want.ranks = below(rank + 1)
	case sched.ExScan:
		want.ranks = below(rank)
	}
	if c.Collective == sched.ReduceScatter || c.Collective == sched.Scatter || c.Collective == sched.AllToAll {
		want.index = int32(rank * c.Stride)
	}
	return want
}

// below returns the set of the first n ranks.
func below(n int) uint64 { return ^uint64(0) >> (MaxRanks - n) }

// fixedShape models the fixed order for the first n ranks. It shares no code with the algorithms.
//
// Passes over the operands join neighbours from the left, until one is left. In a scan, each pass joins as many as it
// can. In other reductions, each joins as few as bring the number down to the next power of two.
func fixedShape(c sched.Collective, n int) uint64 {
	shapes := make([]uint64, n)
	for rank := range shapes {
		shapes[rank] = input(rank, 0).shape
	}
	for len(shapes) > 1 {
		joins := len(shapes) / 2
		if c != sched.Scan && c != sched.ExScan {
			joins = len(shapes) - 1<<(bits.Len(uint(len(shapes)-1))-1)
		}
		for i := range joins {
			shapes[i] = join(shapes[2*i], shapes[2*i+1])
		}
		shapes = append(shapes[:joins], shapes[2*joins:]...)
	}
	return shapes[0]
}
