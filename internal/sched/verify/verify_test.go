package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
)

// swap is a right allreduce for two ranks, out of place.
func swap(s *sched.Builder) {
	s.Send(s.Right(), s.In)
	s.RecvReduce(s.Left(), s.Out, s.In)
}

// allToEach is an allreduce in which each rank adds up the inputs in an order of its own.
func allToEach(s *sched.Builder) {
	sum := s.In
	for d := 1; d < s.Size; d++ {
		s.Send(s.Wrap(s.Rank+d), s.In)
		s.RecvReduce(s.Wrap(s.Rank-d), s.Out, sum)
		sum = s.Out
	}
}

func call(c sched.Collective, size int) Case {
	return Case{Collective: c, Size: size, Count: 4, Stride: 4}
}

func TestAcceptsARightSchedule(t *testing.T) {
	c := call(sched.AllReduce, 2)
	cost, err := Check(c, Build(c, swap), sched.RankOrder)
	require.NoError(t, err)
	assert.Equal(t, Cost{Rounds: 1, MostSent: 4, TotalSent: 8}, cost)
}

func TestRejectsBrokenSchedules(t *testing.T) {
	two, three := call(sched.AllReduce, 2), call(sched.AllReduce, 3)
	inPlace := two
	inPlace.InPlace = 0b11

	for want, broken := range map[string]struct {
		c     Case
		write func(*sched.Builder)
	}{
		"does not receive message 1": {two, func(s *sched.Builder) { swap(s); s.Send(s.Right(), s.In) }},
		"does not send message 1":    {two, func(s *sched.Builder) { swap(s); s.Recv(s.Left(), s.Out) }},
		"which expects 4": {two, func(s *sched.Builder) {
			s.Send(s.Right(), s.In.Block(0))
			s.Recv(s.Left(), s.Out)
		}},
		"deadlock": {inPlace, swap}, // it works only if the sends are buffered
		"reads unwritten memory": {two, func(s *sched.Builder) {
			s.Send(s.Right(), s.In)
			s.RecvReduce(s.Left(), s.Out, s.Out)
		}},
		"is not an output": {two, func(s *sched.Builder) { swap(s); s.Copy(s.In, s.Out) }},
		"reaches outside":  {call(sched.Reduce, 2), swap},
		"its own operand": {call(sched.AllToAll, 3), func(s *sched.Builder) {
			s.Copy(s.Out.Blocks(0, 2), s.Out.Blocks(1, 3))
		}},
		"counts a contribution twice": {two, func(s *sched.Builder) {
			swap(s)
			s.Send(s.Right(), s.In)
			s.RecvReduce(s.Left(), s.Out, s.Out)
		}},
		"combines different elements": {two, func(s *sched.Builder) {
			s.Send(s.Right(), s.In.Block(0))
			s.RecvReduce(s.Left(), s.Out.Block(1), s.In.Block(1))
		}},
		"holds element 0 of ranks 101, not element 0 of ranks 111": {three, swap},
		"holds nothing":           {call(sched.Broadcast, 2), func(*sched.Builder) {}},
		"not the same expression": {three, allToEach},
		"can leave the barrier": {Case{Collective: sched.Barrier, Size: 4}, func(s *sched.Builder) {
			for hop := 1; hop < s.Size; hop *= 2 { // with no fence between the rounds
				s.Send(s.Wrap(s.Rank+hop), s.Out)
				s.Recv(s.Wrap(s.Rank-hop), s.Out)
			}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Check(broken.c, Build(broken.c, broken.write), sched.AnyOrder)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestRejectsOperandsOutOfRankOrder(t *testing.T) {
	c := call(sched.AllReduce, 3)
	_, err := Check(c, Build(c, allToEach), sched.RankOrder)
	assert.ErrorContains(t, err, "not combined in rank order")
}

func TestRejectsAMissingDependency(t *testing.T) {
	c := call(sched.AllReduce, 2)
	schedules := Build(c, func(s *sched.Builder) {
		sum := s.Scratch(s.Count)
		s.Send(s.Right(), s.In)
		s.RecvReduce(s.Left(), sum, s.In)
		s.Copy(s.Out, sum)
	})
	_, err := Check(c, schedules, sched.RankOrder)
	require.NoError(t, err)

	steps := schedules[1].Steps
	steps[1].Next, steps[2].Needs = nil, 0
	_, err = Check(c, schedules, sched.RankOrder)
	assert.ErrorContains(t, err, "rank 1: step 2 does not wait for step 1")
}

// gather is a right gather, in which the root puts the block of each rank where place says.
func gather(place func(rank int) int) func(*sched.Builder) {
	return func(s *sched.Builder) {
		if s.Rank != s.Root {
			s.Send(s.Root, s.In)
			return
		}
		s.Copy(s.Out.Block(place(s.Rank)), s.In)
		for d := 1; d < s.Size; d++ {
			s.Recv(s.Wrap(s.Rank+d), s.Out.Block(place(s.Wrap(s.Rank+d))))
		}
	}
}

// chainScan is a right scan in rank order, unless its operands are swapped.
func chainScan(swapped bool) func(*sched.Builder) {
	return func(s *sched.Builder) {
		s.Copy(s.Out, s.In)
		if s.Rank > 0 {
			first, second := s.Scratch(s.Count), s.Out
			s.Recv(s.Left(), first)
			if swapped {
				first, second = second, first
			}
			s.Reduce(s.Out, first, second)
		}
		if s.Rank < s.Size-1 {
			s.Send(s.Right(), s.Out)
		}
	}
}

// foldOfThree is a reduce of three ranks to rank 0, bracketed either way.
func foldOfThree(leftFirst bool) func(*sched.Builder) {
	return func(s *sched.Builder) {
		if s.Rank > 0 {
			s.Send(0, s.In)
			return
		}
		one, two := s.Scratch(s.Count), s.Scratch(s.Count)
		s.Recv(1, one)
		s.Recv(2, two)
		if leftFirst {
			s.Reduce(one, s.In, one)
			s.Reduce(s.Out, one, two)
		} else {
			s.Reduce(one, one, two)
			s.Reduce(s.Out, s.In, one)
		}
	}
}

func TestJudgesGathersScansAndOrders(t *testing.T) {
	right := gather(func(rank int) int { return rank })
	for name, k := range map[string]struct {
		c     Case
		write func(*sched.Builder)
		order sched.Order
		want  string
	}{
		"gather":           {call(sched.Gather, 3), right, sched.AnyOrder, ""},
		"gather backwards": {call(sched.Gather, 3), gather(func(rank int) int { return 2 - rank }), sched.AnyOrder, "holds element 0 of ranks 100, not element 0 of ranks 1"},
		"gather into Out off the root": {call(sched.Gather, 3), func(s *sched.Builder) {
			right(s)
			s.Copy(s.Out.Block(s.Rank), s.In)
		}, sched.AnyOrder, "rank 1: step 1 reaches outside"},
		"scatter from In off the root": {call(sched.Scatter, 2), func(s *sched.Builder) {
			s.Copy(s.Out, s.In.Block(s.Rank))
		}, sched.AnyOrder, "rank 1: step 0 reaches outside"},
		"scatter of the wrong block": {call(sched.Scatter, 2), func(s *sched.Builder) {
			if s.Rank == s.Root {
				s.Send(1, s.In.Block(0))
				s.Copy(s.Out, s.In.Block(0))
			} else {
				s.Recv(s.Root, s.Out)
			}
		}, sched.AnyOrder, "not element 4 of ranks 1"},
		"scan":                       {call(sched.Scan, 4), chainScan(false), sched.RankOrder, ""},
		"scan with operands swapped": {call(sched.Scan, 4), chainScan(true), sched.RankOrder, "not combined in rank order"},
		"scan in another tree":       {call(sched.Scan, 4), chainScan(false), sched.FixedOrder, "rank 3: output 0 is not combined in the fixed order"},
		"allreduce for a scan":       {call(sched.Scan, 2), swap, sched.AnyOrder, "ranks 11, not element 0 of ranks 1"},
		"scan for an exscan":         {call(sched.ExScan, 2), chainScan(false), sched.AnyOrder, "rank 0: step 0 writes element 0 of buffer 1, which is not an output"},
		"fixed order":                {call(sched.Reduce, 3), foldOfThree(true), sched.FixedOrder, ""},
		"rank order":                 {call(sched.Reduce, 3), foldOfThree(false), sched.RankOrder, ""},
		"rank order for the fixed":   {call(sched.Reduce, 3), foldOfThree(false), sched.FixedOrder, "not combined in the fixed order"},
		"second operand unwritten": {call(sched.Scan, 1), func(s *sched.Builder) {
			s.Reduce(s.Out, s.In, s.Out)
		}, sched.AnyOrder, "reads unwritten memory"},
		"second operand overlapped": {call(sched.AllToAll, 3), func(s *sched.Builder) {
			s.Reduce(s.Out.Blocks(0, 2), s.In.Blocks(0, 2), s.Out.Blocks(1, 3))
		}, sched.AnyOrder, "its own operand"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Check(k.c, Build(k.c, k.write), k.order); k.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, k.want)
			}
		})
	}
}

func TestTheFixedOrders(t *testing.T) {
	x := func(rank int) uint64 { return input(rank, 0).shape }
	first, second := join(x(0), x(1)), join(x(2), x(3))
	assert.Equal(t, join(join(first, second), join(x(4), x(5))), fixedShape(sched.AllReduce, 6))
	assert.Equal(t, join(join(first, x(2)), join(x(3), x(4))), fixedShape(sched.AllReduce, 5))
	assert.Equal(t, join(join(first, second), x(4)), fixedShape(sched.Scan, 5))
}

func TestRejectsAFalseClaimToUnevenCounts(t *testing.T) {
	for want, k := range map[string]struct {
		collective sched.Collective
		write      func(*sched.Builder) // right for even counts on two ranks
	}{
		"moves 2 blocks, not one": {sched.Scatter, func(s *sched.Builder) {
			if s.Rank == s.Root {
				s.Send(1, s.In)
				s.Copy(s.Out, s.In.Block(0))
				return
			}
			all := s.Scratch(s.In.Len())
			s.Recv(s.Root, all)
			s.Copy(s.Out, all.Block(1))
		}},
		"scratch that has no length": {sched.Gather, func(s *sched.Builder) {
			s.Copy(s.Scratch(s.Count), s.In)
			gather(func(rank int) int { return rank })(s)
		}},
		"rank 0: with uneven counts, step 0 moves data between places whose lengths may differ": {sched.ReduceScatter, func(s *sched.Builder) {
			theirs := s.Scratch(s.Count)
			s.Copy(theirs, s.In.Block(s.Right()))
			s.Send(s.Right(), theirs)
			s.RecvReduce(s.Left(), s.Out, s.In.Block(s.Rank))
		}},
		"rank 0: with uneven counts, step 1 moves data between places whose lengths may differ": {sched.AllToAll, func(s *sched.Builder) {
			theirs := s.Scratch(s.In.Len()).Block(s.Right()) // as long as what goes out, not what comes in
			s.Copy(s.Out.Block(s.Rank), s.In.Block(s.Rank))
			s.Send(s.Right(), s.In.Block(s.Right()))
			s.Recv(s.Left(), theirs)
			s.Copy(s.Out.Block(s.Left()), theirs)
		}},
	} {
		t.Run(want, func(t *testing.T) {
			c := Case{Collective: k.collective, Size: 2, Count: 1, Stride: 1}
			_, err := Check(c, Build(c, k.write), sched.AnyOrder)
			require.NoError(t, err)
			c.Uneven = true
			_, err = Check(c, Build(c, k.write), sched.AnyOrder)
			assert.ErrorContains(t, err, want)
		})
	}
}
