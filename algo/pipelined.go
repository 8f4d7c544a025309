package algo

import "github.com/tutti/tutti/internal/sched"

// Pipelined streams k segments through a tree in which a rank has r children: two, or as [Algorithm.Radix] sets.
// Broadcast and reduce take about r(k + log_r p) rounds, and an inner rank moves rn.
// Allreduce streams up and down at once.
var Pipelined = defineRadix("pipelined", 2, func(radix int) sched.Methods {
	return treeMethods(sched.BySegment, nary(radix), sched.AnyOrder)
})

// nary lays the ranks out as a heap, counting round the ring from the root.
func nary(radix int) forest {
	return func(s *sched.Builder) []tree {
		radix, own := fit(s, radix), s.Wrap(s.Rank-s.Root)
		t := tree{parent: noParent}
		if own > 0 {
			t.parent = s.Wrap(s.Root + (own-1)/radix)
		}
		// The last child has the fewest ranks below it, so it is the first to have a sum.
		for child := min(own*radix+radix, s.Size-1); child > own*radix; child-- {
			t.children = append(t.children, s.Wrap(s.Root+child))
		}
		return []tree{t}
	}
}
