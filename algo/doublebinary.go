package algo

import (
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// DoubleBinary streams half of the data through each of two binary trees. An inner rank of one is a leaf of the
// other, so in a broadcast or reduce no rank sends or receives more than n, as on a ring, at a depth of lg p.
var DoubleBinary = define("doublebinary", treeMethods(sched.BySegment, doubleBinary, sched.AnyOrder))

func doubleBinary(s *sched.Builder) []tree { return []tree{inOrder(s, 0), inOrder(s, 1)} }

// inOrder hangs below the root a search tree of the other ranks, numbered from 1 and then rotated by shift.
// Every odd number is a leaf, so rotating by one turns all inner ranks into leaves.
func inOrder(s *sched.Builder, shift int) tree {
	others := s.Size - 1
	rankAt := func(number int) int { return s.Wrap(s.Root + 1 + (number-1+others-shift)%others) }
	// top is the root of the subtree that holds the numbers between below and above.
	top := func(below, above int) int { return below + 1<<(bits.Len(uint(above-below-1))-1) }

	t := tree{parent: noParent}
	adopt := func(below, above int) {
		if above-below > 1 {
			t.children = append(t.children, rankAt(top(below, above)))
		}
	}
	below, above := 0, others+1
	if s.Rank == s.Root {
		adopt(below, above)
		return t
	}
	own := (s.Wrap(s.Rank-s.Root)-1+shift)%others + 1
	t.parent = s.Root
	for number := top(below, above); number != own; number = top(below, above) {
		t.parent = rankAt(number)
		if own < number {
			above = number
		} else {
			below = number
		}
	}
	adopt(own, above)
	adopt(below, own)
	return t
}
