package algo

import "github.com/tutti/tutti/internal/sched"

// twoLevelAllToAll has one rank of each host collect all that the host has for a rank, and send it as one message.
// A block crosses once, as in [Pairwise], but a rank receives only H-1 messages from other hosts.
func twoLevelAllToAll(s *sched.Builder) {
	l := newLevels(s)
	here, incoming := l.within, newPacking(s, l.host)
	// The ranks are dealt out in the packing's order, so each rank collects for itself first.
	served := make([][]int, here.Size)
	for place, rank := range incoming.ranks {
		served[place%here.Size] = append(served[place%here.Size], rank)
	}
	bundle := func(ranks []int) sched.Span { return s.Scratch(len(ranks) * s.Count) }
	own := served[here.Rank]

	collected := make([]sched.Span, here.Size) // from each rank of this host
	for d := range here.Size {
		to := here.Wrap(here.Rank + d)
		given := bundle(served[to])
		for i, rank := range served[to] {
			s.Copy(given.Part(i, len(served[to])), s.In.Block(rank))
		}
		if to == here.Rank {
			collected[to] = given
		} else {
			here.Send(to, given)
		}
	}
	for d := 1; d < here.Size; d++ {
		from := here.Wrap(here.Rank - d)
		collected[from] = bundle(own)
		here.Recv(from, collected[from])
	}

	for i, rank := range own {
		message := incoming.host(0)
		if rank != s.Rank {
			message = s.Scratch(message.Len())
		}
		for from, blocks := range collected {
			s.Copy(message.Part(from, here.Size), blocks.Part(i, len(own)))
		}
		if rank != s.Rank {
			s.Send(rank, message)
		}
	}
	for i := s.Placement.Hosts() - 1; i > 0; i-- {
		senders := incoming.ranks[incoming.starts[i]:incoming.starts[i+1]]
		place := s.Size - incoming.starts[i] + here.Rank // of this rank, in that host's packing
		s.Recv(senders[place%len(senders)], incoming.host(i))
	}
	incoming.unpack(s, s.Out)
}
