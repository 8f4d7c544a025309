package algo

import "github.com/tutti/tutti/internal/sched"

// Halving is recursive halving: in each round a rank hands on half of what it is reducing.
//
// Reduce-scatter takes Träff's circulant form: lg p rounds and n(p-1)/p sent a rank, for any p.
// Allreduce is Rabenseifner's, which halves and then doubles: 2 lg p rounds and 2n(p-1)/p sent a rank.
// Reduce halves likewise and then gathers at the root, in as many rounds, with less than 3n/2 sent a rank.
// In both, if p is not a power of two, some ranks first hand all their input to a neighbour.
var Halving = define("halving", sched.Methods{
	sched.AllReduce:     {Write: halvingAllReduce, Split: sched.ByRank, Order: sched.FixedOrder},
	sched.Reduce:        {Write: halvingReduce, Split: sched.ByRank, Order: sched.FixedOrder},
	sched.ReduceScatter: {Write: halvingReduceScatter},
})

func halvingAllReduce(s *sched.Builder) {
	onCube(s, func(c cube) sched.Span {
		halve(s, c, 1, s.Out, c.absorb(s, s.Out), func(bit int, kept, given sched.Span) {
			s.Send(c.across(bit), kept)
			s.Recv(c.across(bit), given)
		})
		return s.Out
	})
}

func halvingReduce(s *sched.Builder) {
	c := newCube(s)
	if c.guest {
		s.Send(c.mate, s.In)
		return
	}
	sum := rootedSum(s)
	halve(s, c, 1, sum, c.absorb(s, sum), func(bit int, kept, given sched.Span) {
		// A corner that differs from the root's in a higher bit has already sent all it had.
		switch c.fromRoot() / bit {
		case 0:
			s.Recv(c.across(bit), given)
		case 1:
			s.Send(c.across(bit), kept)
		}
	})
}

// halve reduces src into dst among the corners that differ from this one in bit and above.
// On the way back, rejoin brings together the halves of dst that each bit has parted.
func halve(s *sched.Builder, c cube, bit int, dst, src sched.Span, rejoin func(bit int, kept, given sched.Span)) {
	if bit == c.corners {
		s.Copy(dst, src)
		return
	}
	keep := c.corner / bit % 2
	kept := dst.Part(keep, 2)
	s.Send(c.across(bit), src.Part(1-keep, 2))
	s.RecvReduce(c.across(bit), kept, src.Part(keep, 2))
	halve(s, c, 2*bit, kept, kept, rejoin)
	rejoin(bit, kept, dst.Part(1-keep, 2))
}

func halvingReduceScatter(s *sched.Builder) {
	rotated := s.Scratch(s.In.Len()) // starts with this rank's block
	s.Copy(rotated.Blocks(0, s.Size-s.Rank), s.In.Blocks(s.Rank, s.Size))
	s.Copy(rotated.Blocks(s.Size-s.Rank, s.Size), s.In.Blocks(0, s.Rank))
	circulantReduce(s, rotated.Blocks)
	s.Copy(s.Out, rotated.Block(0))
}

// circulantReduce reduces every rank's blocks, counted round the ring from its own, into the first on their owner.
func circulantReduce(s *sched.Builder, blocks func(first, end int) sched.Span) {
	for held := s.Size; held > 1; held = (held + 1) / 2 {
		keep := (held + 1) / 2
		s.Send(s.Wrap(s.Rank+keep), blocks(keep, held))
		s.RecvReduce(s.Wrap(s.Rank-keep), blocks(0, held-keep), blocks(0, held-keep))
	}
}
