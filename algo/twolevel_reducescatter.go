package algo

import "github.com/tutti/tutti/internal/sched"

// Both forms of reduce-scatter let each block leave each other host once, as a sum: n(H-1) crosses.

// leadersReduceScatter reduces all blocks on each host's leader. The leaders halve them in lg H rounds, and scatter their own.
func leadersReduceScatter(s *sched.Builder) {
	l := withLeaders(s)
	packed := newPacking(s, l.host)
	packed.pack(s, s.In)
	treeAt(l.within, cubeTree, l.leader).up(l.within, packed.all, packed.all)
	if l.across != nil {
		circulantReduce(l.across, packed.hosts)
	}
	knomialScatter(l.within.Call(sched.Scatter, l.leader, s.Out, packed.host(0)), 2)
}

// lanesReduceScatter passes each block along one lane from host to host, and each adds the sum of its own ranks.
func lanesReduceScatter(s *sched.Builder) {
	l, hosts, lanes := withLanes(s), s.Placement.Hosts(), s.Placement.Fewest()
	sums := s.Scratch(s.In.Len())
	var onward []sched.Span
	for round := range hosts {
		// The last round's sums cross the network while the host works on this one's. The fence keeps it from
		// working on those of all rounds at once.
		for _, sum := range onward {
			l.across.Send(l.across.Right(), sum)
		}
		onward = nil
		for i, rank := range s.Placement.Ranks((l.host + hosts - 1 - round) % hosts) {
			sum := sums.Block(rank)
			treeAt(l.within, chain, i%lanes).up(l.within, sum, s.In.Block(rank))
			if i%lanes == l.within.Rank {
				if round > 0 {
					l.across.RecvReduce(l.across.Left(), sum, sum)
				}
				onward = append(onward, sum)
			}
		}
		s.Fence()
	}

	// The last sums are for this host: a lane's own, and those of the ranks that are in none.
	if l.across == nil {
		l.within.Recv(l.within.Rank%lanes, s.Out)
		return
	}
	for i, sum := range onward[1:] {
		l.within.Send(l.within.Rank+(i+1)*lanes, sum)
	}
	s.Copy(s.Out, onward[0])
}
