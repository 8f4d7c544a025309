package algo

import "github.com/tutti/tutti/internal/sched"

// Ring passes data between neighbours only, and moves the least possible.
//
// Allgather and reduce-scatter take p-1 rounds and send n(p-1)/p a rank; allreduce is one after the other.
// Broadcast and reduce run a pipeline along the ring, and send n a rank.
var Ring = define("ring", sched.Methods{
	sched.AllReduce:     {Write: ringAllReduce, Split: sched.ByRank},
	sched.AllGather:     {Write: ringAllGather},
	sched.ReduceScatter: {Write: ringReduceScatter},
	sched.Reduce:        {Write: reduceOn(segmented, chain), Split: sched.BySegment},
	sched.Broadcast:     {Write: broadcastOn(segmented, chain), Split: sched.BySegment},
})

func ringAllReduce(s *sched.Builder) {
	own := s.Out.Block(s.Rank)
	ringReduce(s, own, func(_, block int) sched.Span { return s.Out.Block(block) })
	ringGather(s, own)
}

func ringAllGather(s *sched.Builder) {
	ringGather(s, s.In)
	s.Copy(s.Out.Block(s.Rank), s.In)
}

func ringReduceScatter(s *sched.Builder) {
	spare := [2]sched.Span{s.Scratch(s.Count), s.Scratch(s.Count)}
	ringReduce(s, s.Out, func(round, _ int) sched.Span { return spare[round%2] })
}

// ringReduce passes each block round the ring, collecting contributions, until it reaches result on its owner.
// partial says where a block rests on its way.
func ringReduce(s *sched.Builder, result sched.Span, partial func(round, block int) sched.Span) {
	held := s.In.Block(s.Left())
	for round := range s.Size - 1 {
		s.Send(s.Right(), held)
		block := s.Wrap(s.Rank - round - 2)
		if held = result; block != s.Rank {
			held = partial(round, block)
		}
		s.RecvReduce(s.Left(), held, s.In.Block(block))
	}
	s.Copy(result, held)
}

// ringGather passes each rank's own block round the ring, into the output of all the others.
func ringGather(s *sched.Builder, own sched.Span) {
	held := own
	for round := range s.Size - 1 {
		s.Send(s.Right(), held)
		held = s.Out.Block(s.Wrap(s.Rank - round - 1))
		s.Recv(s.Left(), held)
	}
}

// chain is the ring cut open at the root.
func chain(s *sched.Builder) []tree {
	t := tree{parent: noParent}
	if s.Rank != s.Root {
		t.parent = s.Left()
	}
	if s.Right() != s.Root {
		t.children = []int{s.Right()}
	}
	return []tree{t}
}
