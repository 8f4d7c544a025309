package algo

import "github.com/tutti/tutti/internal/sched"

// Pairwise sends each block straight to the rank that needs it: p-1 messages and n(p-1)/p a rank, twice that for
// allreduce. Nothing is forwarded, so no rank waits for a third, but every rank needs a link to every other.
var Pairwise = define("pairwise", sched.Methods{
	sched.AllReduce:     {Write: pairwiseAllReduce, Split: sched.ByRank},
	sched.AllGather:     {Write: pairwiseAllGather},
	sched.ReduceScatter: {Write: func(s *sched.Builder) { pairwiseReduce(s, s.Out) }},
	sched.AllToAll:      {Write: pairwiseAllToAll},
})

func pairwiseAllReduce(s *sched.Builder) {
	own := s.Out.Block(s.Rank)
	pairwiseReduce(s, own)
	pairwiseExchange(s, func(int) sched.Span { return own })
}

func pairwiseAllGather(s *sched.Builder) {
	pairwiseExchange(s, func(int) sched.Span { return s.In })
	s.Copy(s.Out.Block(s.Rank), s.In)
}

func pairwiseAllToAll(s *sched.Builder) {
	outgoing := s.In
	if s.InPlace {
		outgoing = s.Scratch(s.In.Len())
		s.Copy(outgoing.Blocks(0, s.Rank), s.In.Blocks(0, s.Rank))
		s.Copy(outgoing.Blocks(s.Rank+1, s.Size), s.In.Blocks(s.Rank+1, s.Size))
	}
	pairwiseExchange(s, outgoing.Block)
	s.Copy(s.Out.Block(s.Rank), s.In.Block(s.Rank))
}

// pairwiseReduce leaves in result the reduction of every rank's block for this one.
func pairwiseReduce(s *sched.Builder, result sched.Span) {
	sum := s.In.Block(s.Rank)
	for d := 1; d < s.Size; d++ {
		to := s.Wrap(s.Rank + d)
		s.Send(to, s.In.Block(to))
		s.RecvReduce(s.Wrap(s.Rank-d), result, sum)
		sum = result
	}
	s.Copy(result, sum)
}

// pairwiseExchange sends each other rank what is meant for it, and puts what that rank sends in its block.
func pairwiseExchange(s *sched.Builder, meantFor func(rank int) sched.Span) {
	for d := 1; d < s.Size; d++ {
		to, from := s.Wrap(s.Rank+d), s.Wrap(s.Rank-d)
		s.Send(to, meantFor(to))
		s.Recv(from, s.Out.Block(from))
	}
}
