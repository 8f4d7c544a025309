package algo

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/sched/verify"
	"github.com/tutti/tutti/test/long"
)

// filled puts consecutive ranks on hosts of these sizes.
func filled(sizes ...int) (hosts []int32) {
	for host, size := range sizes {
		hosts = append(hosts, slices.Repeat([]int32{int32(host)}, size)...)
	}
	return hosts
}

func even(hosts, each int) []int32 { return filled(slices.Repeat([]int{each}, hosts)...) }

// dealt puts rank r on host r mod hosts.
func dealt(ranks, hosts int) []int32 {
	labels := make([]int32, ranks)
	for rank := range labels {
		labels[rank] = int32(rank % hosts)
	}
	return labels
}

// placements returns every placement of up to 5 ranks, and larger ones that are even, uneven, interleaved or random.
func placements() [][]int32 {
	all := [][]int32{{0}}
	for i := 0; len(all[i]) < 5; i++ {
		for host := range slices.Max(all[i]) + 2 {
			all = append(all, append(slices.Clone(all[i]), host))
		}
	}
	all = append(all, even(4, 4), even(3, 3), even(5, 2), filled(5, 2, 1), filled(2, 7, 3), dealt(16, 4), dealt(11, 3))
	if testing.Short() {
		return all
	}
	all = append(all, dealt(20, gatherRadix+1))
	all = append(all, long.Pick(nil, [][]int32{even(2, 32), even(6, 6), even(18, 2), filled(1, 33), filled(12, 9, 10), dealt(64, 8), dealt(40, 35)})...)
	random := rand.New(rand.NewPCG(6, 0))
	for range long.Pick(2, 20) {
		labels, hosts := make([]int32, 6+random.IntN(20)), 2+random.Int32N(6)
		for rank := range labels {
			labels[rank] = random.Int32N(hosts)
		}
		all = append(all, labels)
	}
	return all
}

// twoLevelCases returns calls that are short and long for their segment, in turn in place and not.
func twoLevelCases(c sched.Collective, m sched.Method, hosts []int32) []verify.Case {
	type layout struct{ count, stride, segment int }
	size := len(hosts)
	layouts := []layout{{0, 0, 1}, {1, 1, 64}, {size - 1, size - 1, 1}, {size + 2, size + 2, size + 2}, {3*size + 2, 3*size + 2, 1}}
	if in, out := c.Blocks(2); in+out > 2 {
		layouts = []layout{{0, 0, 1}, {1, 1, 1}, {1, 1, 64}, {2, 3, 1}, {2, 3, 64}}
	} else if c == sched.Barrier {
		layouts = layouts[:1]
	} else if c.Rooted() { // five segments show all that a pipeline does
		layouts[2].segment, layouts[4].segment = size/5+1, layouts[4].count/5+1
	}
	inPlaces := []uint64{0, ^uint64(0), 0xaaaa_aaaa_aaaa_aaaa}
	var cases []verify.Case
	for i, l := range layouts {
		for turn := range max(size, len(inPlaces)) {
			k := verify.Case{
				Collective: c, Size: size, Hosts: hosts, Count: l.count, Stride: l.stride, Segment: l.segment,
				InPlace: inPlaces[(turn+i+size)%len(inPlaces)],
			}
			// Every root meets some layout. Small placements try all with all.
			tried := turn == 0 || size <= few && turn < len(inPlaces)
			if c.Rooted() {
				k.Root, tried = turn%size, size <= 5 || turn%len(layouts) == i
			}
			if tried {
				cases = append(cases, k)
			}
		}
	}
	if m.Uneven {
		for _, inPlace := range inPlaces {
			cases = append(cases, verify.Case{
				Collective: c, Size: size, Hosts: hosts, Count: 1, Stride: 1, Segment: 64, InPlace: inPlace, Uneven: true, Relays: m.Relays,
			})
		}
	}
	return cases
}

func eachTwoLevel(t *testing.T, test func(*testing.T, sched.Collective, sched.Method)) {
	for _, c := range sched.Collectives() {
		if slices.Contains(For(c.String()), TwoLevel) {
			t.Run(c.String(), func(t *testing.T) {
				t.Parallel()
				test(t, c, mustChoose(t, TwoLevel, sched.Query{Collective: c}).Method)
			})
		}
	}
}

func TestTwoLevelIsRightAndSendsOnlyWhatMustCross(t *testing.T) {
	eachTwoLevel(t, func(t *testing.T, c sched.Collective, m sched.Method) {
		for _, hosts := range placements() {
			orders := []sched.Order{sched.AnyOrder}
			if m.Order == sched.RankOrder && (verify.Case{Size: len(hosts), Hosts: hosts}).Placement().Consecutive() {
				orders = append(orders, sched.RankOrder)
			}
			for _, k := range twoLevelCases(c, m, hosts) {
				for _, k.Order = range orders {
					schedules := verify.Build(k, m.Write)
					_, err := verify.Check(k, schedules, k.Order)
					require.NoError(t, err, "%+v", k)
					checkCrossings(t, k, verify.Count(k, schedules))
				}
			}
		}
	})
}

// checkCrossings compares the bytes between hosts with the least possible, and for short calls the messages with
// the textbook's.
func checkCrossings(t *testing.T, k verify.Case, got verify.Traffic) {
	t.Helper()
	placement := k.Placement()
	hosts, away := placement.Hosts(), k.Size-len(placement.Ranks(placement.Host(k.Root)))
	lg, floorLg := bits.Len(uint(hosts-1)), bits.Len(uint(hosts))-1
	short := k.Segment >= 32*k.Count && !k.Uneven
	var blocks, messages int
	switch k.Collective {
	case sched.AllReduce:
		blocks, short = 2*(hosts-1), k.Count <= max(k.Segment/4, 1)
		if short {
			blocks = floorLg<<floorLg + 2*(hosts-1<<floorLg)
		}
		messages = blocks
	case sched.Reduce, sched.Broadcast:
		blocks, messages = hosts-1, hosts-1
	case sched.AllGather, sched.ReduceScatter, sched.Barrier:
		blocks, messages = k.Size*(hosts-1), hosts*lg
	case sched.Gather, sched.Scatter:
		blocks, messages = away, hosts-1
		if hosts > gatherRadix {
			require.LessOrEqual(t, got.Bytes, 2*away*k.Count, "%+v", k)
			got.Bytes = away * k.Count
		}
	case sched.AllToAll:
		for rank := range k.Size {
			blocks += k.Size - len(placement.Ranks(placement.Host(rank)))
		}
		messages = k.Size * (hosts - 1)
	}
	require.Equal(t, blocks*k.Count, got.Bytes, "%+v", k)
	if short && k.Count == k.Stride {
		require.Equal(t, messages, got.Messages, "%+v", k)
	}
}

// The fragment and the segment of a long call on many ranks, in bytes.
const longFragment, longSegment = 8 << 20, 64 * kib

func trafficOf(t *testing.T, c sched.Collective, hosts []int32, count int) verify.Traffic {
	k := verify.Case{Collective: c, Size: len(hosts), Hosts: hosts, Count: count, Stride: count, Segment: longSegment}
	if c.Rooted() {
		k.Root = k.Size / 3
	}
	choice := mustChoose(t, Auto, sched.Query{Collective: c, Ranks: k.Size, Bytes: count, Placement: k.Placement()})
	return verify.Count(k, verify.Build(k, choice.Write))
}

func TestALongAllReduceSharesOutItsWork(t *testing.T) {
	for name, hosts := range map[string][]int32{
		"4x4": even(4, 4), "3x4": even(3, 4), "7x6": even(7, 6), "2x64": even(2, 64), "dealt": dealt(40, 5),
		"5+2+1": filled(5, 2, 1), "8+8+3": filled(8, 8, 3),
	} {
		placement := verify.Case{Size: len(hosts), Hosts: hosts}.Placement()
		h, got := placement.Hosts(), trafficOf(t, sched.AllReduce, hosts, longFragment)
		assert.InEpsilon(t, 2*longFragment*(h-1)/h, got.MostOut, 0.001, name)
		assert.GreaterOrEqual(t, got.Shortest, longSegment, name)
		if placement.Fewest()*h == len(hosts) {
			assert.Less(t, got.MostReduced, longFragment*3/2, "%s: an even share is nearly one fragment", name)
		}
	}
}

func TestARankNeedsFewLinks(t *testing.T) {
	for _, hosts := range [][]int32{even(2, 64), even(4, 32), even(3, 48), even(40, 3), filled(64, 1, 33), dealt(128, 4)} {
		for _, c := range []sched.Collective{sched.AllReduce, sched.Reduce, sched.Broadcast, sched.Barrier} {
			for _, count := range []int{0, 256 * kib, longFragment / 2} {
				if c != sched.Barrier || count == 0 {
					name := fmt.Sprintf("%s of %d on %v", c, count, hosts)
					assert.LessOrEqual(t, trafficOf(t, c, hosts, count).MostLinks, 2*bits.Len(uint(len(hosts)-1)), name)
				}
			}
		}
	}
}

func TestAutoTakesTwoLevelsWhereTheyHelpAndKeepTheOrder(t *testing.T) {
	for _, k := range []struct {
		hosts []int32
		order sched.Order
		want  bool
	}{
		{filled(2, 1), sched.AnyOrder, true},
		{dealt(8, 2), sched.AnyOrder, true},
		{filled(8), sched.AnyOrder, false},
		{dealt(8, 8), sched.AnyOrder, false},
		{filled(5, 2, 1), sched.RankOrder, true},
		{dealt(8, 2), sched.RankOrder, false},
		{even(4, 4), sched.FixedOrder, false},
	} {
		placement := verify.Case{Size: len(k.hosts), Hosts: k.hosts}.Placement()
		q := sched.Query{Collective: sched.AllReduce, Ranks: len(k.hosts), Order: k.order, Placement: placement}
		assert.Equal(t, k.want, mustChoose(t, Auto, q).Name == "twolevel", "%+v", k)
	}
	q := sched.Query{Collective: sched.Reduce, Order: sched.RankOrder, Placement: verify.Case{Size: 3, Hosts: dealt(3, 2)}.Placement()}
	_, err := sched.Algorithm(TwoLevel).Choose(q)
	assert.ErrorContains(t, err, "unless each host has consecutive ranks; choose from [binomial")
}
