package comm_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func TestGroupAlgebra(t *testing.T) {
	_, comms := local(t, 8)
	world := comms[2].Group()
	group := func(g comm.Group, err error) comm.Group {
		require.NoError(t, err)
		return g
	}
	members := func(g comm.Group, err error) (ranks []int) {
		for rank := range group(g, err).Size() {
			ranks = append(ranks, g.Translate(rank, world))
		}
		return ranks
	}
	a, b, empty := group(world.Include(3, 1, 2)), group(world.Include(2, 0, 3)), comm.Group{}
	down := rankRange(7, 1, -2)
	assert.Equal(t, []int{7, 5, 3, 1}, members(world.IncludeRanges(down)))
	assert.Equal(t, []int{0, 2, 4, 6}, members(world.ExcludeRanges(down)))
	assert.Equal(t, []int{0, 3, 6, 1, 2}, members(world.IncludeRanges(rankRange(0, 7, 3), rankRange(1, 1, -1), rankRange(2, 7, math.MaxInt))))
	assert.Equal(t, []int{3, 1, 2, 0}, members(a.Union(b)))
	assert.Equal(t, []int{3, 2}, members(a.Intersection(b)))
	assert.Equal(t, []int{1}, members(a.Difference(b)))
	assert.Equal(t, []int{3, 2}, members(a.Exclude(1)))
	assert.Equal(t, []int{3, 1, 2}, members(empty.Union(a)))
	assert.Empty(t, members(a.Intersection(empty)))

	assert.Equal(t, []int{2, 2, 0, 2, comm.NoRank, comm.NoRank},
		[]int{world.Rank(), a.Rank(), b.Rank(), group(empty.Union(a)).Rank(), group(a.Difference(b)).Rank(), empty.Rank()})
	assert.Equal(t, []int{2, comm.NoRank, 0, comm.NoRank, comm.NoRank},
		[]int{a.Translate(0, b), a.Translate(1, b), a.Translate(2, b), a.Translate(3, b), a.Translate(comm.NoRank, b)})
	assert.Equal(t, []comm.Likeness{comm.Identical, comm.Identical, comm.Similar, comm.Unequal, comm.Unequal}, []comm.Likeness{
		a.Compare(group(a.Union(empty))), empty.Compare(group(a.Difference(a))), a.Compare(group(world.Include(1, 2, 3))), a.Compare(b), a.Compare(world),
	})
}

func TestGroupsRefuseBadRanksAndOtherJobs(t *testing.T) {
	_, comms := local(t, 4)
	_, strangers := local(t, 4)
	g, other := comms[0].Group(), strangers[0].Group()
	failure := func(_ comm.Group, err error) error { return err }
	for want, errs := range map[string][]error{
		"has no rank": {
			failure(g.Include(4)), failure(g.Exclude(-1)), failure(g.IncludeRanges(rankRange(0, math.MaxInt, 1))),
			failure(g.ExcludeRanges(rankRange(3, math.MinInt, -1))),
		},
		"twice":          {failure(g.Include(1, 1)), failure(g.ExcludeRanges(rankRange(0, 2, 1), rankRange(2, 3, 1)))},
		"does not lead":  {failure(g.IncludeRanges(comm.RankRange{})), failure(g.IncludeRanges(rankRange(2, 1, 1))), failure(g.IncludeRanges(rankRange(1, 2, -1)))},
		"different jobs": {failure(g.Union(other)), failure(g.Intersection(other)), failure(g.Difference(other))},
	} {
		for _, err := range errs {
			requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
		}
	}
	assert.Equal(t, comm.Unequal, g.Compare(other))
	assert.Equal(t, comm.NoRank, g.Translate(0, other))
}

func rankRange(first, last, stride int) comm.RankRange {
	return comm.RankRange{First: first, Last: last, Stride: stride}
}
