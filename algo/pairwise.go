package algo

import "github.com/tutti/tutti/internal/sched"

// Pairwise sends each block straight to the rank that needs it: p-1 messages and n(p-1)/p a rank, twice that for
// allreduce. Nothing is forwarded, so no rank waits for a third, but every rank needs a link to every other.
// In a gather or scatter, only the root does.
var Pairwise = define("pairwise", sched.Methods{
	sched.AllReduce:     {Write: directAllReduce(pairwiseReduce, sendToEach), Split: sched.ByRank},
	sched.AllGather:     {Write: func(s *sched.Builder) { directAllGather(s, sendToEach) }, Split: sched.ByFetch, Uneven: true},
	sched.ReduceScatter: {Write: func(s *sched.Builder) { pairwiseReduce(s, s.Out) }, Uneven: true},
	sched.AllToAll:      {Write: func(s *sched.Builder) { directAllToAll(s, sendToEach) }, Split: sched.ByFetch, Uneven: true},
	sched.Gather:        {Write: pairwiseGather, Uneven: true},
	sched.Scatter:       {Write: pairwiseScatter, Uneven: true},
})

// A sender gives every other rank what is meant for it: on the links, or through the arena.
type sender func(s *sched.Builder, meantFor func(rank int) sched.Span)

// directAllReduce has each rank reduce its own block, and send that to all the others.
func directAllReduce(reduce func(s *sched.Builder, result sched.Span), send sender) func(*sched.Builder) {
	return func(s *sched.Builder) {
		own := s.Out.Block(s.Rank)
		reduce(s, own)
		send(s, same(own))
		recvFromEach(s, s.Out)
	}
}

func directAllGather(s *sched.Builder, send sender) {
	send(s, same(s.In))
	s.Copy(s.Out.Block(s.Rank), s.In)
	recvFromEach(s, s.Out)
}

func directAllToAll(s *sched.Builder, send sender) {
	outgoing := s.In
	if s.InPlace {
		outgoing = s.Scratch(s.In.Len())
		for d := 1; d < s.Size; d++ {
			to := s.Wrap(s.Rank + d)
			s.Copy(outgoing.Block(to), s.In.Block(to))
		}
	}
	send(s, outgoing.Block)
	s.Copy(s.Out.Block(s.Rank), s.In.Block(s.Rank))
	recvFromEach(s, s.Out)
}

func pairwiseGather(s *sched.Builder) {
	if s.Rank != s.Root {
		s.Send(s.Root, s.In)
		return
	}
	s.Copy(s.Out.Block(s.Rank), s.In)
	recvFromEach(s, s.Out)
}

func pairwiseScatter(s *sched.Builder) {
	if s.Rank != s.Root {
		s.Recv(s.Root, s.Out)
		return
	}
	sendToEach(s, s.In.Block)
	s.Copy(s.Out, s.In.Block(s.Rank))
}

// pairwiseReduce leaves in result the reduction of every rank's block for this one.
func pairwiseReduce(s *sched.Builder, result sched.Span) {
	sendToEach(s, s.In.Block)
	sum := s.In.Block(s.Rank)
	for d := 1; d < s.Size; d++ {
		s.RecvReduce(s.Wrap(s.Rank-d), result, sum)
		sum = result
	}
	s.Copy(result, sum)
}

func sendToEach(s *sched.Builder, meantFor func(rank int) sched.Span) {
	for _, to := range others(s) {
		s.Send(to, meantFor(to))
	}
}

func recvFromEach(s *sched.Builder, into sched.Span) {
	for d := 1; d < s.Size; d++ {
		from := s.Wrap(s.Rank - d)
		s.Recv(from, into.Block(from))
	}
}
