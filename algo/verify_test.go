package algo

import (
	"math"
	"math/bits"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/sched/verify"
	"github.com/tutti/tutti/test/long"
)

// A trial is one method on one number of ranks.
type trial struct {
	sched.Method
	name        string // such as "bruck alltoall"
	collective  sched.Collective
	size, radix int // the radix is 0 if it is not set
}

// Up to this many ranks, the tests try every combination. Above, they take turns from one rank count to the next.
const few = 12

var radixes = []int{2, 3, 4, 5, 8, 17, math.MaxInt}

// rankCounts returns all that the verifier can take, or else the small ones and some round a power of two.
func rankCounts() []int {
	var counts []int
	for size := range long.Pick(9, verify.MaxRanks) {
		counts = append(counts, size+1)
	}
	if testing.Short() {
		return counts
	}
	return append(counts, long.Pick([]int{13, 16, 17, 23}, nil)...)
}

func eachTrial(t *testing.T, test func(*testing.T, trial)) {
	for _, c := range sched.Collectives() {
		for _, a := range For(c.String()) {
			if a == TwoLevel {
				continue // its trials are placements
			}
			name := a.String() + " " + c.String()
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for _, size := range rankCounts() {
					q := sched.Query{Collective: c, Ranks: size}
					test(t, trial{mustChoose(t, a, q).Method, name, c, size, 0})
					for i, radix := range radixes {
						if hasRadix(a) && (size <= few || i == size%len(radixes)) {
							test(t, trial{mustChoose(t, a.Radix(radix), q).Method, name, c, size, radix})
						}
					}
				}
			})
		}
	}
}

func hasRadix(a Algorithm) bool { return sched.Algorithm(a).StandardRadix() != 0 }

// awkwardCases crosses counts with ways of being in place, and adds every root.
func awkwardCases(m trial) []verify.Case {
	c, size := m.collective, m.size
	type layout struct{ count, stride int }
	layouts := []layout{{0, 0}, {1, 1}, {size - 1, size - 1}, {size + size/2 + 2, size + size/2 + 2}}
	if in, out := c.Blocks(2); in+out > 2 {
		layouts = []layout{{0, 0}, {1, 1}, {2, 2}, {2, 3}}
	}
	if c == sched.Barrier {
		return []verify.Case{{Collective: c, Size: size}}
	}
	inPlaces := []uint64{0, ^uint64(0), 0xaaaa_aaaa_aaaa_aaaa}
	var cases []verify.Case
	for i, l := range layouts {
		for j, inPlace := range inPlaces {
			k := verify.Case{
				Collective: c, Size: size, Count: l.count, Stride: l.stride, Segment: l.count/5 + 1,
				InPlace: inPlace, Uneven: m.Uneven && l == layout{1, 1},
			}
			if c.Rooted() {
				k.Root = []int{0, size - 1, size / 2, 1 % size}[(i+j+size)%4]
			}
			if size <= few || k.Uneven || j == (i+size)%len(inPlaces) {
				cases = append(cases, k)
			}
		}
	}
	for root := 0; c.Rooted() && root < size; root++ {
		k := verify.Case{Collective: c, Size: size, Root: root, Count: 2, Stride: 2, Segment: 2, InPlace: inPlaces[(root+size)%2]}
		if m.Uneven {
			k.Count, k.Stride, k.Uneven = 1, 1, true
		}
		if size <= few || m.radix == 0 || root%8 == size%8 {
			cases = append(cases, k)
		}
	}
	return cases
}

func TestEveryAlgorithmIsRight(t *testing.T) {
	eachTrial(t, func(t *testing.T, m trial) {
		for _, k := range awkwardCases(m) {
			_, err := verify.Check(k, verify.Build(k, m.Write), m.Order)
			require.NoError(t, err, "radix %d, %+v", m.radix, k)
		}
	})
}

// A message's header has 17 bits for a tag, which is enough for 65,536 ranks if tags stay below twice their number.
// Blocks that do not adjoin travel one by one, so a fragment of a larger call has the most.
func TestTagsStayBelowTwiceTheRanks(t *testing.T) {
	const size = 1<<10 - 1
	for _, c := range sched.Collectives() {
		shape := sched.Shape{Collective: c, Size: size, ElemSize: 1, Count: 32, Stride: 32, Segment: 1}
		shape.Placement = verify.Case{Size: size, Hosts: dealt(size, 3)}.Placement()
		if in, out := c.Blocks(size); in+out > 2 {
			shape.Stride++
		}
		for _, a := range For(c.String()) {
			var most uint32
			for _, shape.Rank = range []int{0, 1, size / 2, size - 1} {
				for _, step := range sched.Build(shape, mustChoose(t, a, sched.Query{Collective: c}).Write).Steps {
					most = max(most, step.Tag)
				}
			}
			assert.Less(t, most, uint32(2*size), "%s %s", a, c)
		}
	}
}

const (
	segments = 8 // in the pipelines of the cost test
	unstated = -1
)

// textbook returns the cost of a method on p ranks, where the longer buffer has n bytes. Where the rounds depend on
// how messages contend, slack is how many fewer there may be.
func textbook(name string, p, radix, n int) (cost verify.Cost, slack int) {
	lg, floorLg := bits.Len(uint(p-1)), bits.Len(uint(p))-1
	corners := 1 << floorLg
	guests := p - corners
	guest := min(guests, 1)
	least := n * (p - 1) / p
	r := standardRadix(name, radix, p)
	// With distances written in radix r: how many places they have, how many hops cover them, and how many digits
	// are not zero. A binomial or k-nomial tree forwards a block once for each such digit of its rank.
	levels, hops, digits := 0, 0, 0
	for unit := 1; unit < p; unit *= r {
		levels++
		hops += min(r-1, (p-1)/unit)
		for distance := range p {
			digits += min(distance/unit%r, 1)
		}
	}
	each := func(rounds, sent int) verify.Cost {
		return verify.Cost{Rounds: rounds, MostSent: sent, TotalSent: p * sent}
	}
	edges := func(rounds, most, passes int) verify.Cost {
		return verify.Cost{Rounds: rounds, MostSent: most, TotalSent: passes * (p - 1) * n}
	}
	switch name {
	case "ring allreduce", "pairwise allreduce", "folding allreduce":
		return each(2*(p-1), 2*least), 0
	case "ring allgather", "ring reducescatter", "pairwise allgather", "pairwise reducescatter", "pairwise alltoall",
		"folding reducescatter", "arena allgather", "arena alltoall":
		return each(p-1, least), 0
	case "arena allreduce": // rounds mean little for it, since all ranks read one rank's data at once
		return each(unstated, 2*least), 0
	case "arena reducescatter", "arena barrier":
		return each(unstated, least), 0
	case "arena reduce":
		return verify.Cost{Rounds: unstated, MostSent: n, TotalSent: (p + 1) * least}, 0
	case "arena broadcast":
		return edges(p-1, (p-1)*n, 1), 0
	case "ring broadcast", "ring reduce", "ring scan", "ring exscan":
		return edges(p-2+segments, n, 1), 0
	case "circulant allreduce": // blocks that go round the end of the buffer are two messages, which count as two rounds here
		return each(4*lg, 2*least), 2 * lg
	case "circulant broadcast": // the verifier sends as early as it can, which may take a later round's turn; see its own test
		return edges(segments-1+3*lg, unstated, 1), 2 * lg
	case "halving reducescatter":
		return each(lg, least), 0
	case "bruck allgather", "bruck barrier":
		return each(hops, least), 0
	case "bruck alltoall":
		return each(hops, digits*n/p), 0
	case "pairwise gather":
		return verify.Cost{Rounds: p - 1, MostSent: n / p, TotalSent: least}, 0
	case "pairwise scatter":
		return verify.Cost{Rounds: p - 1, MostSent: least, TotalSent: least}, 0
	case "doubling reduce":
		return edges(lg, n, 1), 0
	case "doubling reducescatter":
		return verify.Cost{Rounds: floorLg + 2*guest, MostSent: max(least, guest*n), TotalSent: (p-1)*n + guests*n/p}, 0
	case "doubling scan", "doubling exscan":
		// Every rank hears from the left once for each bit that it has, and answers unless its group is the last.
		messages := digits
		for bit := 1; bit < p; bit *= 2 {
			messages += (p - 1) / (2 * bit) * bit
		}
		return verify.Cost{Rounds: lg, MostSent: lg * n, TotalSent: messages * n}, 0
	case "halving reduce":
		return verify.Cost{Rounds: 2*floorLg + guest, MostSent: n*(corners-1)/corners + n/2, TotalSent: (p-1)*n + floorLg*n/2}, 0
	case "doubling allreduce":
		return verify.Cost{Rounds: floorLg + 2*guest, MostSent: (floorLg + guest) * n, TotalSent: (corners*floorLg + 2*guests) * n}, 0
	case "doubling allgather":
		return verify.Cost{Rounds: floorLg + 2*guest, MostSent: unstated, TotalSent: (corners-1)*n + guests*(n+n/p)}, 0
	case "halving allreduce":
		return verify.Cost{Rounds: 2 * (floorLg + guest), MostSent: 2*n*(corners-1)/corners + guest*n, TotalSent: 2 * (p - 1) * n}, 0
	case "binomial broadcast", "knomial broadcast", "flat broadcast":
		return edges(hops, hops*n, 1), 0
	case "binomial reduce", "knomial reduce", "flat reduce":
		return edges(hops, n, 1), 0
	case "binomial allreduce", "binomial barrier", "knomial allreduce", "knomial barrier", "flat allreduce", "flat barrier":
		return edges(2*hops, hops*n, 2), 0
	case "binomial gather", "knomial gather", "flat gather":
		return verify.Cost{Rounds: hops, MostSent: unstated, TotalSent: digits * n / p}, 0
	case "binomial scatter", "knomial scatter", "flat scatter":
		return verify.Cost{Rounds: hops, MostSent: least, TotalSent: digits * n / p}, 0
	case "pipelined broadcast":
		return edges(r*(segments+levels), min(p-1, r)*n, 1), segments + r*levels
	case "pipelined reduce":
		return edges(r*(segments+levels), n, 1), segments + r*levels
	case "pipelined allreduce":
		return edges(2*r*(segments+levels), unstated, 2), (r+1)*segments + 2*r*levels
	case "doublebinary broadcast", "doublebinary reduce":
		return edges(segments+4*lg, n, 1), 4 * lg
	case "doublebinary allreduce":
		return edges(2*segments+8*lg, unstated, 2), segments + 8*lg
	}
	return verify.Cost{}, 0
}

// standardRadix returns the radix that is in effect on p ranks.
func standardRadix(name string, radix, p int) int {
	switch {
	case radix != 0:
	case strings.HasPrefix(name, "flat"):
		radix = p
	case strings.HasPrefix(name, "knomial"):
		radix = 4
	}
	return max(min(radix, p), 2)
}

func TestCostsAreTheTextbooks(t *testing.T) {
	eachTrial(t, func(t *testing.T, m trial) {
		c, size := m.collective, m.size
		in, out := c.Blocks(size)
		count := 1
		switch {
		case c == sched.Barrier:
			count = 0
		case m.Split == sched.BySegment:
			count = segments
		case m.name == "halving allreduce", m.name == "halving reduce":
			count = verify.MaxRanks
		case m.Split == sched.ByRank:
			count = size
		}
		k := verify.Case{Collective: c, Size: size, Count: count, Stride: count, Segment: 1}
		got, err := verify.Check(k, verify.Build(k, m.Write), m.Order)
		require.NoError(t, err)

		want, slack := textbook(m.name, size, m.radix, count*max(in, out))
		if size == 1 {
			want = verify.Cost{}
		}
		if want.MostSent == unstated {
			want.MostSent = got.MostSent
		}
		if want.Rounds == unstated || got.Rounds < want.Rounds && got.Rounds >= want.Rounds-slack {
			want.Rounds = got.Rounds
		}
		assert.Equal(t, want, got, "%d ranks, radix %d", size, m.radix)
	})
}
