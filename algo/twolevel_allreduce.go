package algo

import "github.com/tutti/tutti/internal/sched"

// maxWaves is the most waves that a fragment is cut into, since each costs a wait at a fence.
const maxWaves = 8

// twoLevelAllReduce reduces within each host, then across the hosts, and broadcasts within each.
//
// Short data takes lg H rounds between the leaders. Long data is dealt out to the lanes, and 2n(H-1) crosses in all.
// Every lane's tree is on the same hypercube, so a rank has about lg p links however many lanes there are.
func twoLevelAllReduce(s *sched.Builder) {
	l, hosts := withLanes(s), s.Placement.Hosts()
	// A message between hosts is at least a quarter of a segment before lanes are added, and a whole one before waves are.
	quarter := max(s.Segment/4, 1)
	lanes := min(max(s.Count/hosts/quarter, 1), s.Placement.Fewest())
	waves := min(max(s.Count/hosts/lanes/s.Segment, 1), maxWaves)
	piece := func(buffer sched.Span, wave, lane int) sched.Span { return buffer.Part(wave, waves).Part(lane, lanes) }
	trees := make([]tree, lanes)
	for lane := range trees {
		trees[lane] = treeAt(l.within, cubeTree, lane)
	}

	// While one wave crosses the network, the hosts reduce the next and broadcast the last. Without the fences,
	// all waves would go through each phase together.
	for wave := -1; wave <= waves; wave++ {
		if 0 <= wave && wave < waves && l.within.Rank < lanes {
			sum := piece(s.Out, wave, l.within.Rank)
			allReduceAcross(l.across.Call(sched.AllReduce, 0, sum, sum), s.Count <= quarter)
		}
		for lane, t := range trees {
			if next := wave + 1; next < waves {
				t.up(l.within, piece(s.Out, next, lane), piece(s.In, next, lane))
			}
			if last := wave - 1; last >= 0 {
				t.down(l.within, piece(s.Out, last, lane))
			}
		}
		if waves > 1 && wave < waves {
			s.Fence()
		}
	}
}

// allReduceAcross picks a flat allreduce for one lane. Halving and the ring send the same in all. The ring's many rounds
// pay once the data is long: it shares the load evenly among any number of hosts, and however far the lanes drift apart,
// each host hears from one other alone.
func allReduceAcross(s *sched.Builder, short bool) {
	switch {
	case short:
		doublingAllReduce(s)
	case s.Order > sched.AnyOrder || s.Count/s.Size < s.Segment/4:
		halvingAllReduce(s)
	default:
		ringAllReduce(s)
	}
}
