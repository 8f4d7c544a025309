package algo

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/verify"
)

func eachMethod(t *testing.T, test func(t *testing.T, name string, c sched.Collective, m sched.Method, size int)) {
	sizes := verify.MaxRanks
	if testing.Short() {
		sizes = 9
	}
	for _, c := range sched.Collectives() {
		for _, a := range For(c.String()) {
			name := a.String() + " " + c.String()
			m, _ := sched.Algorithm(a).Method(c)
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for size := 1; size <= sizes; size++ {
					test(t, name, c, m, size)
				}
			})
		}
	}
}

// awkwardCases crosses counts with ways of being in place, and adds every kind of root.
func awkwardCases(c sched.Collective, size int) []verify.Case {
	type layout struct{ count, stride int }
	layouts := []layout{{0, 0}, {1, 1}, {size - 1, size - 1}, {size + size/2 + 2, size + size/2 + 2}}
	if in, out := c.Blocks(2); in+out > 2 {
		layouts = []layout{{0, 0}, {1, 1}, {2, 2}, {2, 3}}
	}
	if c == sched.Barrier {
		layouts = layouts[:1]
	}
	var cases []verify.Case
	for _, l := range layouts {
		for _, inPlace := range []uint64{0, ^uint64(0), 0xaaaa_aaaa_aaaa_aaaa} {
			k := verify.Case{Collective: c, Size: size, Count: l.count, Stride: l.stride, Segment: l.count/5 + 1, InPlace: inPlace}
			if c.Rooted() {
				k.Root = []int{0, size - 1, size / 2, 1 % size}[len(cases)%4]
			}
			cases = append(cases, k)
		}
	}
	for root := 0; c.Rooted() && root < size; root++ {
		cases = append(cases, verify.Case{Collective: c, Size: size, Root: root, Count: 2, Stride: 2, Segment: 2})
	}
	return cases
}

func TestEveryAlgorithmIsRight(t *testing.T) {
	eachMethod(t, func(t *testing.T, _ string, c sched.Collective, m sched.Method, size int) {
		for _, k := range awkwardCases(c, size) {
			_, err := verify.Check(k, verify.Build(k, m.Write), m.Order >= sched.RankOrder)
			require.NoError(t, err, "%+v", k)
		}
	})
}

const (
	segments = 8 // in the pipelines of the cost test
	unstated = -1
)

// textbook returns the cost of a method on p ranks, where the longer buffer has n bytes. Where the rounds depend on
// how messages contend, slack is how many fewer there may be.
func textbook(name string, p, n int) (cost verify.Cost, slack int) {
	lg, floorLg := bits.Len(uint(p-1)), bits.Len(uint(p))-1
	corners := 1 << floorLg
	guests := p - corners
	guest := min(guests, 1)
	least := n * (p - 1) / p
	lg4 := (lg + 1) / 2
	each := func(rounds, sent int) verify.Cost {
		return verify.Cost{Rounds: rounds, MostSent: sent, TotalSent: p * sent}
	}
	edges := func(rounds, most, passes int) verify.Cost {
		return verify.Cost{Rounds: rounds, MostSent: most, TotalSent: passes * (p - 1) * n}
	}
	switch name {
	case "ring allreduce", "pairwise allreduce":
		return each(2*(p-1), 2*least), 0
	case "ring allgather", "ring reducescatter", "pairwise allgather", "pairwise reducescatter", "pairwise alltoall":
		return each(p-1, least), 0
	case "ring broadcast", "ring reduce":
		return edges(p-2+segments, n, 1), 0
	case "bruck allgather", "halving reducescatter", "bruck barrier":
		return each(lg, least), 0
	case "bruck alltoall":
		hops := 0
		for distance := range p {
			hops += bits.OnesCount(uint(distance))
		}
		return each(lg, hops*n/p), 0
	case "doubling allreduce":
		return verify.Cost{Rounds: floorLg + 2*guest, MostSent: (floorLg + guest) * n, TotalSent: (corners*floorLg + 2*guests) * n}, 0
	case "doubling allgather":
		return verify.Cost{Rounds: floorLg + 2*guest, MostSent: unstated, TotalSent: (corners-1)*n + guests*(n+n/p)}, 0
	case "halving allreduce":
		return verify.Cost{Rounds: 2 * (floorLg + guest), MostSent: 2*n*(corners-1)/corners + guest*n, TotalSent: 2 * (p - 1) * n}, 0
	case "binomial broadcast":
		return edges(lg, lg*n, 1), 0
	case "binomial reduce":
		return edges(lg, n, 1), 0
	case "binomial allreduce", "binomial barrier":
		return edges(2*lg, lg*n, 2), 0
	case "knomial broadcast":
		return edges(3*lg4, unstated, 1), 3*lg4 - lg
	case "knomial reduce":
		return edges(3*lg4, n, 1), 3*lg4 - lg
	case "knomial allreduce", "knomial barrier":
		return edges(6*lg4, unstated, 2), 6*lg4 - 2*lg
	case "pipelined broadcast":
		return edges(2*(segments+lg), min(p/2, 2)*n, 1), segments + 2*lg
	case "pipelined reduce":
		return edges(2*(segments+lg), n, 1), segments + 2*lg
	case "pipelined allreduce":
		return edges(4*(segments+lg), unstated, 2), 3*segments + 4*lg
	case "doublebinary broadcast", "doublebinary reduce":
		return edges(segments+4*lg, n, 1), 4 * lg
	case "doublebinary allreduce":
		return edges(2*segments+8*lg, unstated, 2), segments + 8*lg
	}
	return verify.Cost{}, 0
}

func TestCostsAreTheTextbooks(t *testing.T) {
	eachMethod(t, func(t *testing.T, name string, c sched.Collective, m sched.Method, size int) {
		in, out := c.Blocks(size)
		count := 1
		switch {
		case c == sched.Barrier:
			count = 0
		case m.Split == sched.BySegment:
			count = segments
		case name == "halving allreduce":
			count = verify.MaxRanks
		case m.Split == sched.ByRank:
			count = size
		}
		k := verify.Case{Collective: c, Size: size, Count: count, Stride: count, Segment: 1}
		got, err := verify.Check(k, verify.Build(k, m.Write), m.Order >= sched.RankOrder)
		require.NoError(t, err)

		want, slack := textbook(name, size, count*max(in, out))
		if size == 1 {
			want = verify.Cost{}
		}
		if want.MostSent == unstated {
			want.MostSent = got.MostSent
		}
		if got.Rounds < want.Rounds && got.Rounds >= want.Rounds-slack {
			want.Rounds = got.Rounds
		}
		assert.Equal(t, want, got, "%d ranks", size)
	})
}
