package algo

import "github.com/tutti/tutti/internal/sched"

// Halving is recursive halving: in each round a rank hands on half of what it is reducing.
//
// Reduce-scatter takes Träff's circulant form: lg p rounds and n(p-1)/p sent a rank, for any p.
// Allreduce is Rabenseifner's, which halves and then doubles: 2 lg p rounds and 2n(p-1)/p sent a rank.
// If p is not a power of two, some ranks first hand all their input to a neighbour.
var Halving = define("halving", sched.Methods{
	sched.AllReduce:     {Write: halvingAllReduce, Split: sched.ByRank, Order: sched.FixedOrder},
	sched.ReduceScatter: {Write: halvingReduceScatter},
})

func halvingAllReduce(s *sched.Builder) {
	onCube(s, func(c cube) { halveThenDouble(s, c, 1, s.Out, c.absorb(s)) })
}

// halveThenDouble reduces src into dst among the corners that differ from this one in bit and above.
func halveThenDouble(s *sched.Builder, c cube, bit int, dst, src sched.Span) {
	if bit == c.corners {
		s.Copy(dst, src)
		return
	}
	partner := c.across(bit)
	keep := c.corner / bit % 2
	kept := dst.Part(keep, 2)
	s.Send(partner, src.Part(1-keep, 2))
	s.RecvReduce(partner, kept, src.Part(keep, 2))
	halveThenDouble(s, c, 2*bit, kept, kept)
	s.Send(partner, kept)
	s.Recv(partner, dst.Part(1-keep, 2))
}

func halvingReduceScatter(s *sched.Builder) {
	rotated := s.Scratch(s.In.Len()) // starts with this rank's block
	s.Copy(rotated.Blocks(0, s.Size-s.Rank), s.In.Blocks(s.Rank, s.Size))
	s.Copy(rotated.Blocks(s.Size-s.Rank, s.Size), s.In.Blocks(0, s.Rank))
	for held := s.Size; held > 1; held = (held + 1) / 2 {
		keep := (held + 1) / 2
		s.Send(s.Wrap(s.Rank+keep), rotated.Blocks(keep, held))
		s.RecvReduce(s.Wrap(s.Rank-keep), rotated.Blocks(0, held-keep), rotated.Blocks(0, held-keep))
	}
	s.Copy(s.Out, rotated.Block(0))
}
