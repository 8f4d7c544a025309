package algo

import (
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// Doubling is recursive doubling: a rank deals with partners at distances 1, 2, 4 and so on.
// It takes lg p rounds; if p is not a power of two, allreduce, allgather and reduce-scatter take one more.
// Allreduce and the scans send up to n in each round, allgather and reduce-scatter n(p-1)/p in all, and reduce n.
// Its reductions define the fixed order.
var Doubling = define("doubling", sched.Methods{
	sched.AllReduce:     {Write: doublingAllReduce, Order: sched.FixedOrder},
	sched.Reduce:        {Write: reduceOn(sched.Whole, cubeTree), Order: sched.FixedOrder},
	sched.ReduceScatter: {Write: doublingReduceScatter, Order: sched.FixedOrder},
	sched.AllGather:     {Write: doublingAllGather},
	sched.Scan:          {Write: doublingScan, Order: sched.FixedOrder},
	sched.ExScan:        {Write: doublingScan, Order: sched.FixedOrder},
})

func doublingAllReduce(s *sched.Builder) {
	onCube(s, func(c cube) sched.Span {
		sum, spare := c.absorb(s, s.Out), s.Scratch(s.Count)
		for bit := 1; bit < c.corners; bit *= 2 {
			// The new sum cannot go where the old one is still being sent from.
			next := s.Out
			if sum == s.Out {
				next = spare
			}
			s.Send(c.across(bit), sum)
			s.RecvReduce(c.across(bit), next, sum)
			sum = next
		}
		s.Copy(s.Out, sum)
		return s.Out
	})
}

// cubeTree keeps those messages of an allreduce that reach the root.
func cubeTree(s *sched.Builder) []tree {
	c := newCube(s)
	if c.guest {
		return []tree{{parent: c.mate}}
	}
	t := tree{parent: noParent}
	if c.host {
		t.children = []int{c.mate}
	}
	for bit := 1; bit < c.corners; bit *= 2 {
		if c.fromRoot()&bit != 0 {
			t.parent = c.across(bit)
			break
		}
		t.children = append(t.children, c.across(bit))
	}
	return []tree{t}
}

// doublingReduceScatter hands on half of what it holds in each round. It first sorts the corners' blocks by their
// bits in reverse, which makes each such half one run of memory.
func doublingReduceScatter(s *sched.Builder) {
	onCube(s, func(c cube) sched.Span {
		reverse := func(corner int) int {
			return int(bits.Reverse(uint(corner)) >> (bits.LeadingZeros(uint(c.corners)) + 1))
		}
		sorted := s.Scratch(s.In.Len())
		unsorted := c.absorb(s, s.Scratch(s.In.Len()))
		at := make([]int, c.corners+1) // the first block of each place in sorted
		for i := range c.corners {
			first, end := c.first(reverse(i)), c.first(reverse(i)+1)
			at[i+1] = at[i] + end - first
			s.Copy(sorted.Blocks(at[i], at[i+1]), unsorted.Blocks(first, end))
		}
		own := reverse(c.corner)
		for bit := 1; bit < c.corners; bit *= 2 {
			width := c.corners / (2 * bit)
			keep := own &^ (width - 1)
			give, kept := keep^width, sorted.Blocks(at[keep], at[keep+width])
			s.Send(c.across(bit), sorted.Blocks(at[give], at[give+width]))
			s.RecvReduce(c.across(bit), kept, kept)
		}
		s.Copy(s.Out, sorted.Block(at[own]))
		return sorted.Blocks(at[own]+1, at[own+1])
	})
}

func doublingAllGather(s *sched.Builder) {
	onCube(s, func(c cube) sched.Span {
		s.Copy(s.Out.Block(s.Rank), s.In)
		if c.host {
			s.Recv(c.mate, s.Out.Block(c.mate))
		}
		for bit := 1; bit < c.corners; bit *= 2 {
			own := c.corner &^ (bit - 1)
			other := own ^ bit
			s.Send(c.across(bit), s.Out.Blocks(c.first(own), c.first(own+bit)))
			s.Recv(c.across(bit), s.Out.Blocks(c.first(other), c.first(other+bit)))
		}
		return s.Out
	})
}

// doublingScan merges aligned groups of ranks two by two, and puts the total of each group that it meets on its left
// in front of its prefix. The exclusive scan on one rank is thus the same expression as the scan on the rank before.
func doublingScan(s *sched.Builder) {
	total, prefix, begun := s.In, s.In, s.Collective == sched.Scan
	theirs, next, spare := s.Scratch(s.Count), s.Scratch(s.Count), s.Scratch(s.Count)
	for bit := 1; bit < s.Size; bit *= 2 {
		partner := s.Rank ^ bit
		followed := s.Rank|(2*bit-1) < s.Size-1 // or else nobody needs the merged group's total
		switch {
		case partner >= s.Size:
		case partner > s.Rank:
			s.Send(partner, total)
			if followed {
				s.RecvReduce(partner, next, total)
			}
		default:
			if followed {
				s.Send(partner, total)
			}
			s.Recv(partner, theirs)
			if followed {
				s.Reduce(next, theirs, total)
			}
			if begun {
				s.Reduce(s.Out, theirs, prefix)
			} else {
				s.Copy(s.Out, theirs)
			}
			prefix, begun = s.Out, true
		}
		total, next, spare = next, spare, next
	}
	if begun {
		s.Copy(s.Out, prefix)
	}
}
