package comm_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
)

func eachProtocol(t *testing.T, test func(*testing.T, algo.Algorithm)) {
	for _, protocol := range append(algo.For("sparse"), algo.Auto) {
		t.Run(protocol.String(), func(t *testing.T) { test(t, protocol) })
	}
}

// A pattern says what every rank sends in every round, so that a receiver can work out what must come.
type pattern struct {
	seed    uint64
	ranks   int
	lengths []int // in elements; each message has one of them
}

// sends returns whom a rank sends to in a round, and how much. A quarter of the time it is silent.
func (p pattern) sends(round, from int) (to, lengths []int) {
	random := rand.New(rand.NewPCG(p.seed, uint64(round*p.ranks+from)))
	if random.IntN(4) == 0 {
		return nil, nil
	}
	to = random.Perm(p.ranks)[:1+random.IntN(p.ranks)]
	for range to {
		lengths = append(lengths, p.lengths[random.IntN(len(p.lengths))])
	}
	return to, lengths
}

func stamped(round, from, to, length int) []uint64 {
	part := make([]uint64, length)
	for i := range part {
		part[i] = uint64(round)<<44 | uint64(from)<<32 | uint64(to)<<20 | uint64(i)
	}
	return part
}

func (p pattern) call(inbox *comm.Inbox[uint64], round, rank int) comm.Call {
	to, lengths := p.sends(round, rank)
	parts := make([][]uint64, len(to))
	for i := range parts {
		parts[i] = stamped(round, rank, to[i], lengths[i])
	}
	return inbox.Exchange(to, parts)
}

func (p pattern) check(inbox *comm.Inbox[uint64], round, rank int) error {
	var want comm.Inbox[uint64]
	for from := range p.ranks {
		if to, lengths := p.sends(round, from); slices.Contains(to, rank) {
			part := stamped(round, from, rank, lengths[slices.Index(to, rank)])
			want.Sources, want.Parts, want.Data = append(want.Sources, from), append(want.Parts, part), append(want.Data, part...)
		}
	}
	switch {
	case !slices.Equal(inbox.Sources, want.Sources):
		return fmt.Errorf("round %d: heard from %v, not %v", round, inbox.Sources, want.Sources)
	case !slices.EqualFunc(inbox.Parts, want.Parts, slices.Equal) || !slices.Equal(inbox.Data, want.Data):
		return fmt.Errorf("round %d: wrong data from %v", round, inbox.Sources)
	}
	return nil
}

// run makes and checks the rounds, with pause before each.
func (p pattern) run(ctx context.Context, c *comm.Comm, protocol algo.Algorithm, rounds int, pause func()) error {
	var inbox comm.Inbox[uint64]
	for round := range rounds {
		pause()
		if err := c.Do(ctx, p.call(&inbox, round, c.Rank()).Using(protocol)); err != nil {
			return err
		}
		if err := p.check(&inbox, round, c.Rank()); err != nil {
			return err
		}
	}
	return nil
}
