package algo

import "github.com/tutti/tutti/internal/sched"

// Folding moves the same data as [Pairwise], but a rank sets the contributions to its block aside, and folds them
// in the fixed order of [Doubling]. That takes n of working memory. Reduce-scatter takes p-1 rounds and sends
// n(p-1)/p a rank, and allreduce twice that.
var Folding = define("folding", sched.Methods{
	sched.AllReduce:     {Write: directAllReduce(foldingReduce, sendToEach), Split: sched.ByRank, Order: sched.FixedOrder},
	sched.ReduceScatter: {Write: func(s *sched.Builder) { foldingReduce(s, s.Out) }, Order: sched.FixedOrder, Uneven: true},
})

// foldingReduce leaves in result the reduction of every rank's block for this one.
func foldingReduce(s *sched.Builder, result sched.Span) {
	aside := s.Scratch(s.Size * result.Len())
	sendToEach(s, s.In.Block)
	recvFromEach(s, aside)

	held := make([]sched.Span, s.Size) // the sum of the group that starts at each rank
	for rank := range held {
		held[rank] = aside.Block(rank)
	}
	held[s.Rank] = s.In.Block(s.Rank)
	folds := 0
	fold := func(first, second int) {
		sum := aside.Block(first)
		folds++
		if folds == s.Size-1 {
			sum = result
		}
		s.Reduce(sum, held[first], held[second])
		held[first] = sum
	}
	c := newCube(s)
	for pair := range c.pairs {
		fold(2*pair, 2*pair+1)
	}
	for bit := 1; bit < c.corners; bit *= 2 {
		for corner := 0; corner < c.corners; corner += 2 * bit {
			fold(c.first(corner), c.first(corner+bit))
		}
	}
	s.Copy(result, held[0])
}
