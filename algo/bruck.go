package algo

import "github.com/tutti/tutti/internal/sched"

// Bruck talks to the ranks at distances 1, 2, 4 and so on round the ring, and takes lg p rounds for any p.
// Allgather sends n(p-1)/p a rank, and alltoall about n/2 in each round. Its barrier is the dissemination barrier.
//
// With a radix r set by [Algorithm.Radix], it works in log_r p phases of up to r-1 messages that travel at once,
// and alltoall sends about n(r-1)/r in each phase.
//
// A sparse exchange routes a header for each message along those paths, and the radix is its degree. Up to 512 bytes
// ride with their header, and longer messages go straight. A sparse reduce-scatter combines its blocks on the way.
var Bruck = defineRadix("bruck", 2, func(radix int) sched.Methods {
	return sched.Methods{
		sched.AllGather: {Write: func(s *sched.Builder) { bruckAllGather(s, fit(s, radix)) }},
		sched.AllToAll:  {Write: func(s *sched.Builder) { bruckAllToAll(s, fit(s, radix)) }},
		sched.Barrier:   {Write: func(s *sched.Builder) { bruckBarrier(s, fit(s, radix)) }},

		sched.SparseExchange:      {Protocol: sched.Protocol{Kind: sched.ByBruck, Radix: radix}},
		sched.SparseReduceScatter: {Protocol: sched.Protocol{Kind: sched.ByBruck, Radix: radix}, Order: sched.FixedOrder},
	}
})

// hops returns the distances that one phase covers: the multiples of unit that are a single digit in this radix.
func hops(s *sched.Builder, unit, radix int) []int {
	var found []int
	for hop := unit; hop < min(unit*radix, s.Size); hop += unit {
		found = append(found, hop)
	}
	return found
}

func bruckAllGather(s *sched.Builder, radix int) {
	rotated := s.Scratch(s.Out.Len()) // starts with this rank's block
	s.Copy(rotated.Block(0), s.In)
	bruckGather(s, radix, rotated.Blocks)
	s.Copy(s.Out.Blocks(s.Rank, s.Size), rotated.Blocks(0, s.Size-s.Rank))
	s.Copy(s.Out.Blocks(0, s.Rank), rotated.Blocks(s.Size-s.Rank, s.Size))
}

// bruckGather fills the blocks, counted round the ring from this rank's, from the first of every rank.
func bruckGather(s *sched.Builder, radix int, blocks func(first, end int) sched.Span) {
	for have := 1; have < s.Size; have *= radix {
		for _, hop := range hops(s, have, radix) {
			s.Send(s.Wrap(s.Rank-hop), blocks(0, min(have, s.Size-hop)))
		}
		for _, hop := range hops(s, have, radix) {
			s.Recv(s.Wrap(s.Rank+hop), blocks(hop, min(hop+have, s.Size)))
		}
	}
}

// bruckAllToAll moves a block that must travel a distance d by one hop for each digit of d that is not zero.
func bruckAllToAll(s *sched.Builder, radix int) {
	outgoing, incoming, resting := s.Scratch(s.In.Len()), s.Scratch(s.In.Len()), s.Scratch(s.In.Len())
	held := make([]sched.Span, s.Size) // by distance
	for d := range held {
		held[d] = s.In.Block(s.Wrap(s.Rank + d))
	}
	for unit := 1; unit < s.Size; unit *= radix {
		var moving []int // distances, message after message
		at := []int{0}   // where each message starts among them
		for i, hop := range hops(s, unit, radix) {
			for run := hop; run < s.Size; run += unit * radix {
				for d := run; d < min(run+unit, s.Size); d++ {
					s.Copy(outgoing.Block(len(moving)), held[d])
					moving = append(moving, d)
				}
			}
			at = append(at, len(moving))
			s.Send(s.Wrap(s.Rank+hop), outgoing.Blocks(at[i], at[i+1]))
		}
		for i, hop := range hops(s, unit, radix) {
			s.Recv(s.Wrap(s.Rank-hop), incoming.Blocks(at[i], at[i+1]))
		}
		for i, d := range moving {
			held[d] = resting.Block(d)
			s.Copy(held[d], incoming.Block(i))
		}
	}
	for d := range held {
		s.Copy(s.Out.Block(s.Wrap(s.Rank-d)), held[d])
	}
}

func bruckBarrier(s *sched.Builder, radix int) {
	for unit := 1; unit < s.Size; unit *= radix {
		if unit > 1 {
			s.Fence()
		}
		for _, hop := range hops(s, unit, radix) {
			s.Send(s.Wrap(s.Rank+hop), s.Out)
		}
		for _, hop := range hops(s, unit, radix) {
			s.Recv(s.Wrap(s.Rank-hop), s.Out)
		}
	}
}
