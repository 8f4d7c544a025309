package algo

import (
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// Binomial uses a binomial tree, and takes lg p rounds. Broadcast and reduce send n over each of the p-1 edges;
// gather and scatter send the blocks of the ranks below the edge, about n/2 on each level.
// Allreduce and barrier go up the tree and down again.
var Binomial = define("binomial", knomialMethods(2))

// KNomial is [Binomial] with a radix r of 4, or as [Algorithm.Radix] sets. The tree is log_r p deep,
// and a rank has up to r-1 children on each level.
var KNomial = defineRadix("knomial", 4, knomialMethods)

func knomialMethods(radix int) sched.Methods {
	methods := treeMethods(sched.Whole, func(s *sched.Builder) []tree { return []tree{knomial(s, radix).tree} }, sched.RankOrder)
	methods[sched.Gather] = sched.Method{Write: func(s *sched.Builder) { knomialGather(s, radix) }}
	methods[sched.Scatter] = sched.Method{Write: func(s *sched.Builder) { knomialScatter(s, radix) }}
	return methods
}

// A knomialTree is a tree in which each rank but the root heads a run of the ranks that follow it.
type knomialTree struct {
	tree
	ends []int // of each child's run
}

// knomial merges radix neighbouring groups of ranks at each level. A group is led by the root if it holds it,
// and otherwise by its first rank. Groups are never rotated to suit the root, so reductions stay in rank order.
func knomial(s *sched.Builder, radix int) knomialTree {
	radix = fit(s, radix)
	t := knomialTree{tree: tree{parent: noParent}}
	for width := 1; width < s.Size; width *= radix {
		first := s.Rank - s.Rank%(width*radix)
		end := min(first+width*radix, s.Size)
		leader := first
		if first <= s.Root && s.Root < end {
			leader = s.Root
		}
		if leader != s.Rank {
			t.parent = leader
			break
		}
		own := s.Rank - s.Rank%width
		for group := own - width; group >= first; group -= width {
			t.children, t.ends = append(t.children, group), append(t.ends, group+width)
		}
		for group := own + width; group < end; group += width {
			t.children, t.ends = append(t.children, group), append(t.ends, min(group+width, end))
		}
	}
	return t
}

func knomialGather(s *sched.Builder, radix int) {
	t := knomial(s, radix)
	all, blocks := t.run(s, s.Out, s.In)
	s.Copy(blocks(s.Rank, s.Rank+1), s.In)
	t.gather(s, all, blocks)
}

func knomialScatter(s *sched.Builder, radix int) {
	t := knomial(s, radix)
	all, blocks := t.run(s, s.In, s.Out)
	t.scatter(s, all, blocks)
	s.Copy(s.Out, blocks(s.Rank, s.Rank+1))
}

func (t knomialTree) gather(s *sched.Builder, all sched.Span, blocks func(first, end int) sched.Span) {
	for i, child := range t.children {
		s.Recv(child, blocks(child, t.ends[i]))
	}
	if t.parent != noParent {
		s.Send(t.parent, all)
	}
}

func (t knomialTree) scatter(s *sched.Builder, all sched.Span, blocks func(first, end int) sched.Span) {
	if t.parent != noParent {
		s.Recv(t.parent, all)
	}
	for i, child := range slices.Backward(t.children) {
		s.Send(child, blocks(child, t.ends[i]))
	}
}

// run returns where this rank keeps its own block and those of the ranks below it, and how to find some by rank.
// That is the long buffer on the root, the short one on a leaf, and scratch between.
func (t knomialTree) run(s *sched.Builder, long, short sched.Span) (all sched.Span, blocks func(first, end int) sched.Span) {
	switch {
	case t.parent == noParent:
		return long, long.Blocks
	case len(t.children) == 0:
		return short, func(int, int) sched.Span { return short }
	}
	passing := s.Scratch(long.Len())
	blocks = func(first, end int) sched.Span { return passing.Blocks(first-s.Rank, end-s.Rank) }
	return blocks(s.Rank, slices.Max(t.ends)), blocks
}
