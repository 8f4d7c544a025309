package algo

import "github.com/tutti/tutti/internal/sched"

// Binomial uses a binomial tree. Broadcast and reduce take lg p rounds, with n sent over each of the p-1 edges;
// allreduce and barrier go up the tree and down again.
var Binomial = define("binomial", treeMethods(whole, knomial(2), sched.RankOrder))

// KNomial is [Binomial] with radix 4: the tree is half as deep, and a rank has up to three children on each level.
var KNomial = define("knomial", treeMethods(whole, knomial(4), sched.RankOrder))

// knomial merges radix neighbouring groups of ranks at each level. A group is led by the root if it holds it,
// and otherwise by its first rank. Groups are never rotated to suit the root, so reductions stay in rank order.
func knomial(radix int) forest {
	return func(s *sched.Builder) []tree {
		t := tree{parent: noParent}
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
				t.children = append(t.children, group)
			}
			for group := own + width; group < end; group += width {
				t.children = append(t.children, group)
			}
		}
		return []tree{t}
	}
}
