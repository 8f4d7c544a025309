package algo

import "github.com/tutti/tutti/internal/sched"

// twoLevelReduce reduces within each host, and then across the leaders: n(H-1) crosses.
// Each segment goes on as soon as it is ready, so both levels work at once.
func twoLevelReduce(s *sched.Builder) {
	l, reduce := withLeaders(s), reduceOn(sched.BySegment, levelTrees)
	var sum sched.Span
	if l.across != nil {
		sum = rootedSum(s)
	}
	reduce(l.within.Call(sched.Reduce, l.leader, sum, s.In))
	if l.across != nil {
		reduce(l.across.Call(sched.Reduce, l.root, sum, sum))
	}
}

// twoLevelBroadcast goes across the leaders, and then within each host, in one pipeline.
func twoLevelBroadcast(s *sched.Builder) {
	l := withLeaders(s)
	if l.across != nil {
		across := circulantBroadcast
		if l.across.Size <= 8 && turns(s, 1) > 4 { // in a chain no flows compete for a host's line
			across = broadcastOn(sched.BySegment, chain)
		}
		across(l.across.Call(sched.Broadcast, l.root, s.Out, s.Out))
	}
	broadcastOn(sched.BySegment, levelTrees)(l.within.Call(sched.Broadcast, l.leader, s.Out, s.Out))
}

// levelTrees picks the trees of one level: a shallow one for a single segment, and for a pipeline those in which
// no rank moves more than n. Only the first keeps rank order.
func levelTrees(s *sched.Builder) []tree {
	switch {
	case s.Count <= s.Segment || s.Order > sched.AnyOrder:
		return cubeTree(s)
	case s.Size <= 8:
		return chain(s)
	}
	return doubleBinary(s)
}

// twoLevelBarrier holds each host while its leader is in a dissemination barrier: lg H rounds between hosts.
func twoLevelBarrier(s *sched.Builder) {
	l := withLeaders(s)
	t := treeAt(l.within, cubeTree, l.leader)
	t.arrive(l.within)
	if l.across != nil {
		bruckBarrier(l.across, 2)
		s.Fence()
	}
	t.toChildren(l.within, s.Out)
}
