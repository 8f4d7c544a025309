package algo

import "github.com/tutti/tutti/internal/sched"

// Doubling is recursive doubling: partners at distances 1, 2, 4 and so on swap all they have.
// It takes lg p rounds, and at most one more if p is not a power of two.
// Allreduce sends n in each round, and allgather n(p-1)/p in all.
var Doubling = define("doubling", sched.Methods{
	sched.AllReduce: {Write: doublingAllReduce, Order: sched.FixedOrder},
	sched.AllGather: {Write: doublingAllGather},
})

func doublingAllReduce(s *sched.Builder) {
	onCube(s, func(c cube) {
		sum, spare := c.absorb(s), s.Scratch(s.Count)
		for bit := 1; bit < c.corners; bit *= 2 {
			// The new sum cannot go where the old one is still being sent from.
			next := s.Out
			if sum == s.Out {
				next = spare
			}
			s.Send(c.across(bit), sum)
			s.RecvReduce(c.across(bit), next, sum)
			sum = next
		}
		s.Copy(s.Out, sum)
	})
}

func doublingAllGather(s *sched.Builder) {
	onCube(s, func(c cube) {
		s.Copy(s.Out.Block(s.Rank), s.In)
		if c.host {
			s.Recv(s.Right(), s.Out.Block(s.Right()))
		}
		for bit := 1; bit < c.corners; bit *= 2 {
			own := c.corner &^ (bit - 1)
			other := own ^ bit
			s.Send(c.across(bit), s.Out.Blocks(c.rankAt(own), c.rankAt(own+bit)))
			s.Recv(c.across(bit), s.Out.Blocks(c.rankAt(other), c.rankAt(other+bit)))
		}
	})
}
