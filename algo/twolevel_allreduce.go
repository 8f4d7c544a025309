package algo

import "github.com/tutti/tutti/internal/sched"

// twoLevelAllReduce reduces within each host, then across the hosts, and broadcasts within each.
//
// Short data takes lg H rounds between the leaders. Long data is dealt out to the lanes, and 2n(H-1) crosses in all.
// Every lane's tree is on the same hypercube, so a rank has about lg p links however many lanes there are.
func twoLevelAllReduce(s *sched.Builder) {
	l, hosts := withLanes(s), s.Placement.Hosts()
	// A message between hosts is at least a quarter of a segment before lanes are added.
	quarter := max(s.Segment/4, 1)
	lanes := min(max(s.Count/hosts/quarter, 1), s.Placement.Fewest())
	trees := make([]tree, lanes)
	for lane := range trees {
		trees[lane] = treeAt(l.within, cubeTree, lane)
		trees[lane].up(l.within, s.Out.Part(lane, lanes), s.In.Part(lane, lanes))
	}
	if l.within.Rank < lanes {
		sum := s.Out.Part(l.within.Rank, lanes)
		allReduceAcross(l.across.Call(sched.AllReduce, 0, sum, sum), s.Count <= quarter)
	}
	for lane, t := range trees {
		t.down(l.within, s.Out.Part(lane, lanes))
	}
}

// allReduceAcross picks a flat allreduce for one lane. On two hosts, doubling sends no more than the others, in half the rounds.
// The ring's many rounds pay once the data is long: each host hears from one other alone, so no flows compete for its line.
func allReduceAcross(s *sched.Builder, short bool) {
	switch {
	case short || s.Size == 2:
		doublingAllReduce(s)
	case s.Order > sched.AnyOrder:
		halvingAllReduce(s)
	case s.Count/s.Size < s.Segment/4:
		circulantAllReduce(s)
	default:
		ringAllReduce(s)
	}
}
