package algo

import (
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// gatherRadix is how many hosts deal straight with the root. With more, blocks cross once for each level of the tree.
const gatherRadix = 16

// twoLevelGather gathers each host's blocks on its leader, and those on the root: H-1 messages cross.
func twoLevelGather(s *sched.Builder) {
	l, packed := withLeaders(s), newPacking(s, 0)
	knomialGather(l.within.Call(sched.Gather, l.leader, packed.host(l.host), s.In), 2)
	if l.across == nil {
		return
	}
	t, below := l.gatherTree(packed)
	t.gather(l.across, below, packed.hosts)
	if t.parent == noParent {
		packed.unpack(s, s.Out)
	}
}

// twoLevelScatter is twoLevelGather backwards.
func twoLevelScatter(s *sched.Builder) {
	l, packed := withLeaders(s), newPacking(s, 0)
	if l.across != nil {
		t, below := l.gatherTree(packed)
		if t.parent == noParent {
			packed.pack(s, s.In)
		}
		t.scatter(l.across, below, packed.hosts)
	}
	knomialScatter(l.within.Call(sched.Scatter, l.leader, s.Out, packed.host(l.host)), 2)
}

// gatherTree returns a leader's place among the others and, off the root, the blocks of its host and those below it.
func (l levels) gatherTree(packed packing) (t knomialTree, below sched.Span) {
	t = knomial(l.across.Call(sched.Gather, l.root, packed.all, packed.host(l.host)), gatherRadix)
	return t, packed.hosts(l.host, slices.Max(append([]int{l.host + 1}, t.ends...)))
}
