package algo

import "github.com/tutti/tutti/internal/sched"

// Bruck talks to the ranks at distances 1, 2, 4 and so on round the ring, and takes lg p rounds for any p.
// Allgather sends n(p-1)/p a rank, and alltoall about n/2 in each round. Its barrier is the dissemination barrier.
var Bruck = define("bruck", sched.Methods{
	sched.AllGather: {Write: bruckAllGather},
	sched.AllToAll:  {Write: bruckAllToAll},
	sched.Barrier:   {Write: bruckBarrier},
})

func bruckAllGather(s *sched.Builder) {
	rotated := s.Scratch(s.Out.Len()) // starts with this rank's block
	s.Copy(rotated.Block(0), s.In)
	for have := 1; have < s.Size; have *= 2 {
		more := min(have, s.Size-have)
		s.Send(s.Wrap(s.Rank-have), rotated.Blocks(0, more))
		s.Recv(s.Wrap(s.Rank+have), rotated.Blocks(have, have+more))
	}
	s.Copy(s.Out.Blocks(s.Rank, s.Size), rotated.Blocks(0, s.Size-s.Rank))
	s.Copy(s.Out.Blocks(0, s.Rank), rotated.Blocks(s.Size-s.Rank, s.Size))
}

// bruckAllToAll moves a block that must travel a distance d by one hop for each bit of d.
func bruckAllToAll(s *sched.Builder) {
	outgoing, incoming, resting := s.Scratch(s.In.Len()), s.Scratch(s.In.Len()), s.Scratch(s.In.Len())
	held := make([]sched.Span, s.Size) // by distance
	for d := range held {
		held[d] = s.In.Block(s.Wrap(s.Rank + d))
	}
	for hop := 1; hop < s.Size; hop *= 2 {
		var moving []int
		for d := range held {
			if d&hop != 0 {
				s.Copy(outgoing.Block(len(moving)), held[d])
				moving = append(moving, d)
			}
		}
		s.Send(s.Wrap(s.Rank+hop), outgoing.Blocks(0, len(moving)))
		s.Recv(s.Wrap(s.Rank-hop), incoming.Blocks(0, len(moving)))
		for i, d := range moving {
			held[d] = resting.Block(d)
			s.Copy(held[d], incoming.Block(i))
		}
	}
	for d := range held {
		s.Copy(s.Out.Block(s.Wrap(s.Rank-d)), held[d])
	}
}

func bruckBarrier(s *sched.Builder) {
	for hop := 1; hop < s.Size; hop *= 2 {
		if hop > 1 {
			s.Fence()
		}
		s.Send(s.Wrap(s.Rank+hop), s.Out)
		s.Recv(s.Wrap(s.Rank-hop), s.Out)
	}
}
