package algo

import "github.com/tutti/tutti/internal/sched"

// Ring passes data between neighbours only, and moves the least possible.
//
// Allgather and reduce-scatter take p-1 rounds and send n(p-1)/p a rank; allreduce is one after the other.
// Broadcast, reduce and the scans stream k segments along a chain, in k+p-2 rounds, and send n a rank.
var Ring = define("ring", sched.Methods{
	sched.AllReduce:     {Write: ringAllReduce, Split: sched.ByRank},
	sched.AllGather:     {Write: ringAllGather, Uneven: true},
	sched.ReduceScatter: {Write: ringReduceScatter},
	sched.Reduce:        {Write: reduceOn(sched.BySegment, chain), Split: sched.BySegment},
	sched.Broadcast:     {Write: broadcastOn(sched.BySegment, chain), Split: sched.BySegment},
	sched.Scan:          {Write: ringScan, Split: sched.BySegment, Order: sched.RankOrder},
	sched.ExScan:        {Write: ringExScan, Split: sched.BySegment, Order: sched.RankOrder},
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
		held = result
		if block != s.Rank {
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

func ringScan(s *sched.Builder) {
	for i, n := 0, turns(s, 1); i < n; i++ {
		prefix, out := s.In.Part(i, n), s.Out.Part(i, n)
		if s.Rank > 0 {
			s.RecvReduce(s.Left(), out, prefix)
			prefix = out
		}
		if s.Rank < s.Size-1 {
			s.Send(s.Right(), prefix)
		}
		s.Copy(out, prefix)
	}
}

func ringExScan(s *sched.Builder) {
	onward, before := s.Scratch(s.Count), s.Out
	if s.InPlace && s.Rank < s.Size-1 {
		before = s.Scratch(s.Count) // the input is needed until the prefix has arrived
	}
	for i, n := 0, turns(s, 1); i < n; i++ {
		if s.Rank > 0 {
			s.Recv(s.Left(), before.Part(i, n))
		}
		switch s.Rank {
		case s.Size - 1:
		case 0:
			s.Send(s.Right(), s.In.Part(i, n))
		default:
			s.Reduce(onward.Part(i, n), before.Part(i, n), s.In.Part(i, n))
			s.Send(s.Right(), onward.Part(i, n))
			s.Copy(s.Out.Part(i, n), before.Part(i, n))
		}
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
