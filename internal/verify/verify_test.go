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
	cost, err := Check(c, Build(c, swap), true)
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
			_, err := Check(broken.c, Build(broken.c, broken.write), false)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestRejectsOperandsOutOfRankOrder(t *testing.T) {
	c := call(sched.AllReduce, 3)
	_, err := Check(c, Build(c, allToEach), true)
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
	_, err := Check(c, schedules, true)
	require.NoError(t, err)

	steps := schedules[1].Steps
	steps[1].Next, steps[2].Needs = nil, 0
	_, err = Check(c, schedules, true)
	assert.ErrorContains(t, err, "rank 1: step 2 does not wait for step 1")
}
