package algo

import "github.com/tutti/tutti/internal/sched"

// Both forms of allgather bring each block into each other host once: n(H-1) crosses.

// leadersAllGather gathers each host's blocks on its leader. The leaders exchange them in lg H rounds, and broadcast all.
func leadersAllGather(s *sched.Builder) {
	l := withLeaders(s)
	packed := newPacking(s, l.host)
	knomialGather(l.within.Call(sched.Gather, l.leader, packed.host(0), s.In), 2)
	if l.across != nil {
		bruckGather(l.across, 2, packed.hosts)
	}
	treeAt(l.within, cubeTree, l.leader).down(l.within, packed.all)
	packed.unpack(s, s.Out)
}

// lanesAllGather passes each block along one lane from host to host, and round the ring of each.
func lanesAllGather(s *sched.Builder) {
	l, hosts := withLanes(s), s.Placement.Hosts()
	s.Copy(s.Out.Block(s.Rank), s.In)
	for distance := range hosts {
		home := (l.host + hosts - distance) % hosts
		for i, rank := range s.Placement.Ranks(home) {
			block, lane := s.Out.Block(rank), i%s.Placement.Fewest()
			if home == l.host {
				treeAt(l.within, chain, i).down(l.within, block)
			}
			if lane == l.within.Rank {
				treeAt(l.across, chain, home).down(l.across, block)
			}
			if home != l.host {
				treeAt(l.within, chain, lane).down(l.within, block)
			}
		}
	}
}
