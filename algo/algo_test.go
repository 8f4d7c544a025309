package algo

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
)

func mustChoose(t *testing.T, a Algorithm, q sched.Query) sched.Choice {
	t.Helper()
	choice, err := sched.Algorithm(a).Choose(q)
	require.NoError(t, err, "%s for %+v", a, q)
	return choice
}

func TestNamesRoundTrip(t *testing.T) {
	for _, a := range append(All(), Auto, Untuned, KNomial.Radix(math.MaxInt), Ring.UpTo(0), Pipelined.UpTo(9).Segment(1).Radix(3)) {
		parsed, err := Parse(a.String())
		require.NoError(t, err)
		assert.Equal(t, map[Algorithm]bool{a: true}, map[Algorithm]bool{a: true, parsed: true})
	}
	assert.Equal(t, "auto", Algorithm{}.String())
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"fastest":         `unknown algorithm "fastest": choose from [auto ring`,
		"":                `unknown algorithm ""`,
		"bruck,":          `unknown parameter ""`,
		"bruck,degree=3":  `unknown parameter "degree": choose from [radix segment upto]`,
		"bruck,radix":     "radix needs a whole number, as in radix=8",
		"ring,segment=4K": "segment needs a whole number",
		"bruck,radix=1":   "radix must be at least 2",
		"auto,upto=1":     "auto takes no upto",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestEqualParametersGiveEqualValues(t *testing.T) {
	distinct := map[Algorithm]bool{}
	for _, a := range []Algorithm{
		Pipelined.Radix(3).Segment(64), Pipelined.Segment(64).Radix(3), Pipelined.Radix(-1).Segment(64).Radix(3),
		Pipelined.Radix(3), Pipelined.Radix(4), KNomial.Radix(3),
	} {
		distinct[a] = true
	}
	assert.Len(t, distinct, 4)
}

func TestFor(t *testing.T) {
	for collective, want := range map[string][]Algorithm{
		"gather": {Binomial, KNomial, Flat, Pairwise, TwoLevel}, "scatter": {Binomial, KNomial, Flat, Pairwise, TwoLevel},
		"scan": {Ring, Doubling}, "exscan": {Ring, Doubling},
		"gatherv": {Pairwise}, "scatterv": {Pairwise}, "alltoallv": {Pairwise},
		"allgatherv": {Ring, Pairwise, Arena, TwoLevel}, "reducescatterv": {Pairwise, Folding, TwoLevel},
		"scanv": nil, "v": nil, "": nil,
	} {
		assert.Equal(t, want, For(collective), collective)
	}
}

func TestChooseSaysWhatToChange(t *testing.T) {
	reduce := sched.Query{Collective: sched.Reduce, Ranks: 4}
	for want, k := range map[string]struct {
		a Algorithm
		q sched.Query
	}{
		"algorithm knomial,radix=1: radix must be at least 2":                                                              {KNomial.Radix(1), reduce},
		"algorithm ring,segment=0: segment must be at least 1":                                                             {Ring.Segment(0), reduce},
		"algorithm ring,upto=-1: upto must be at least 0":                                                                  {Ring.UpTo(-1), reduce},
		"algorithm auto takes no radix; leave it out, or choose from [knomial pipelined bruck bruckinline nbx accumulate]": {Algorithm{}.Radix(2), reduce},
		"algorithm flat takes no segment; leave it out, or choose from [ring pipelined doublebinary circulant twolevel]":   {Flat.Segment(8), reduce},
		"algorithm bruck has no scan; choose from [ring doubling]":                                                         {Bruck, sched.Query{Collective: sched.Scan}},
		"algorithm bruck has no allgather for uneven counts; choose from [ring pairwise arena twolevel]":                   {Bruck, sched.Query{Collective: sched.AllGather, Uneven: true}},
		"algorithm ring does not keep the fixed order that reproducible results need; choose from [doubling]":              {Ring, sched.Query{Collective: sched.Scan, Order: sched.FixedOrder}},
		"algorithm ring does not keep rank order, which this operation needs; choose from [doubling folding arena]":        {Ring, sched.Query{Collective: sched.ReduceScatter, Order: sched.RankOrder}},
		"only algorithm doubling can do this scan, so raise its upto to 9 or leave that out":                               {Doubling.UpTo(8), sched.Query{Collective: sched.Scan, Bytes: 9, Order: sched.FixedOrder}},
		"no algorithm can do this broadcast":                                                                               {Auto, sched.Query{Collective: sched.Broadcast, Uneven: true}},
	} {
		_, err := sched.Algorithm(k.a).Choose(k.q)
		require.EqualError(t, err, want)
	}
	_, err := sched.Algorithm{}.With(sched.Radix, 2).Choose(reduce)
	assert.Error(t, err)
}

func TestAChoiceCarriesItsParameters(t *testing.T) {
	choice := mustChoose(t, Pipelined.Radix(3).Segment(100).UpTo(8), sched.Query{Collective: sched.Broadcast, Bytes: 8})
	assert.Equal(t, "pipelined,radix=3,segment=100", choice.Name)
	assert.Equal(t, 100, choice.Segment)
	assert.Zero(t, mustChoose(t, Ring.Segment(100), sched.Query{Collective: sched.AllGather}).Segment)
}

// queries returns every kind of call that some algorithm must be able to do, on both sides of each limit in the table.
func queries(c sched.Collective) []sched.Query {
	ranks, bytes := []int{1, 64}, []int{1}
	for _, r := range table[c] {
		ranks, bytes = append(ranks, r.maxRanks+1, max(r.maxRanks, 1)), append(bytes, r.maxBytes+1, max(r.maxBytes, 1))
	}
	unevens := []bool{false, len(For(c.String()+"v")) > 0}
	var all []sched.Query
	for _, p := range slices.Compact(slices.Sorted(slices.Values(ranks))) {
		for _, n := range slices.Compact(slices.Sorted(slices.Values(bytes))) {
			for order := range sched.FixedOrder + 1 {
				for _, uneven := range unevens {
					q := sched.Query{Collective: c, Ranks: p, Bytes: n, Order: order, Uneven: uneven}
					shared, nested := q, q
					shared.Shared, nested.Placement = true, sched.Place(p, func(rank int) int32 { return int32(rank / 2) })
					remote := q
					remote.Placement = sched.Place(p, func(rank int) int32 { return int32(rank) })
					far := remote
					far.Far = true
					all = append(all, q, shared, nested, remote, far)
					q.Oversubscribed, shared.Oversubscribed = true, true
					all = append(all, q, shared)
				}
			}
		}
	}
	return all
}

func TestEveryCallMeetsARuleAndEveryRuleACall(t *testing.T) {
	for _, c := range sched.Collectives() {
		reached := map[int]bool{}
		for _, q := range queries(c) {
			i := slices.IndexFunc(table[c], func(r rule) bool { return r.fits(q) && sched.Algorithm(r.algorithm).Does(q) })
			require.GreaterOrEqual(t, i, 0, "no rule for %+v", q)
			reached[i] = true

			choice := mustChoose(t, Auto, q)
			assert.Equal(t, table[c][i].algorithm.String(), choice.Name, "%+v", q)
			assert.True(t, choice.Uneven || !q.Uneven, "%+v", q)
			assert.True(t, choice.Order >= q.Order || !c.Reduces(), "%+v", q)
		}
		for i, r := range table[c] {
			assert.True(t, reached[i], "no %s reaches rule %d, %+v", c, i, r)
		}
	}
}

func TestAboveItsLimitAnAlgorithmGivesWayToAnother(t *testing.T) {
	for _, c := range sched.Collectives() {
		for _, q := range queries(c) {
			able := slices.DeleteFunc(All(), func(a Algorithm) bool { return !sched.Algorithm(a).Does(q) })
			auto := mustChoose(t, Auto, q).Name
			for _, a := range able {
				assert.Equal(t, a.String(), mustChoose(t, a.UpTo(q.Bytes), q).Name)
				switch above := a.UpTo(q.Bytes - 1); {
				case a.String() != strings.Split(auto, ",")[0]:
					assert.Equal(t, auto, mustChoose(t, above, q).Name)
				case len(able) > 1:
					assert.NotEqual(t, auto, mustChoose(t, above, q).Name)
				}
			}
		}
	}
}
