package comm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/long"
)

func TestDimsAreBalanced(t *testing.T) {
	for _, k := range []struct {
		n           int
		given, want []int
	}{
		{6, []int{0, 0}, []int{3, 2}}, {6, []int{0, 3, 0}, []int{2, 3, 1}}, {72, []int{0, 0}, []int{9, 8}}, {180, []int{0, 0}, []int{15, 12}},
		{1e9, []int{0, 0, 0}, []int{1000, 1000, 1000}}, {1, []int{0, 0}, []int{1, 1}}, {6, []int{2, 3}, []int{2, 3}}, {1, nil, nil},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{7, []int{0, 3, 0}, nil}, {6, []int{2}, nil}, {6, []int{-2, 0}, nil}, {0, []int{0}, nil}, {2, nil, nil},
	} {
		given := slices.Clone(k.given)
		got, err := comm.Dims(k.n, given...)
		assert.Equal(t, k.want, got, k)
		assert.Equal(t, k.given, given)
		if k.want == nil && k.n != 1 {
			require.ErrorIs(t, err, comm.ErrInvalid, k)
		}
	}
}

// everyFactoring lists, in ascending order, the ways to write n as count descending factors of at most limit.
func everyFactoring(n, count, limit int) (all [][]int) {
	if count == 0 && n == 1 {
		return [][]int{{}}
	}
	for d := 1; count > 0 && d <= min(n, limit); d++ {
		if n%d == 0 {
			for _, rest := range everyFactoring(n/d, count-1, d) {
				all = append(all, append([]int{d}, rest...))
			}
		}
	}
	return all
}

func TestDimsMatchBruteForce(t *testing.T) {
	for n := 1; n <= long.Pick(400, 1500); n++ {
		for count := 1; count <= 6; count++ {
			want := slices.MinFunc(everyFactoring(n, count, n), func(a, b []int) int { return a[0] - a[count-1] - (b[0] - b[count-1]) })
			if got, err := comm.Dims(n, make([]int, count)...); !slices.Equal(want, got) {
				require.Equal(t, want, got, "%d: %v", n, err)
			}
		}
	}
}

// The search allocates for each factor that it tries, so allocations measure it without a clock.
func TestDimsSearchesLittleAtWorst(t *testing.T) {
	for _, n := range []int{2095133040, 1 << 30, 1816214400, 1764322560, 8648640 * 241, 2162160 * 991, 483840 * 4409, 55440 * 38729} {
		for _, count := range []int{2, 3, 4, 5, 6, 8, 10, 14, 31, 1000} {
			allocations := testing.AllocsPerRun(1, func() {
				dims, err := comm.Dims(n, make([]int, count)...)
				require.NoError(t, err)
				product := 1
				for _, d := range dims {
					product *= d
				}
				require.Equal(t, n, product)
			})
			assert.Less(t, allocations, 5000.0, "%d in %d", n, count)
		}
	}
}

func TestAGridIsRowMajor(t *testing.T) {
	ctx, comms := local(t, 7)
	grids := deriveAll(t, comms, func(c *comm.Comm) (*comm.Grid, error) { return c.Grid(ctx, []int{2, 3}, []bool{false, true}) })
	assert.Nil(t, grids[6])
	g := grids[4]
	g.Dims()[0], g.Periodic()[0] = 9, true
	assert.Equal(t, []any{[]int{2, 3}, []bool{false, true}, 4, 6}, []any{g.Dims(), g.Periodic(), g.Rank(), g.Size()})
	assert.Equal(t, [][]int{{0, 2}, {1, 1}, nil, nil}, [][]int{g.Coords(2), g.Coords(4), g.Coords(6), g.Coords(-1)})
	for coords, want := range map[[2]int]int{{1, 0}: 3, {0, -1}: 2, {1, 7}: 4, {2, 0}: comm.NoRank, {-1, 0}: comm.NoRank} {
		got, err := g.RankAt(coords[:]...)
		require.NoError(t, err)
		assert.Equal(t, want, got, coords)
	}
	for shift, want := range map[[2]int][2]int{
		{0, 1}: {1, comm.NoRank}, {1, 1}: {3, 5}, {1, -4}: {5, 3}, {0, 0}: {4, 4}, {1, math.MaxInt}: {3, 5}, {0, math.MinInt}: {comm.NoRank, comm.NoRank},
	} {
		from, to, err := g.Shift(shift[0], shift[1])
		require.NoError(t, err)
		assert.Equal(t, want, [2]int{from, to}, shift)
	}
	_, err := g.RankAt(1)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "one for each")
	_, _, err = g.Shift(2, 1)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "no axis 2")

	for keep, members := range map[[2]bool][]int{{false, true}: {3, 4, 5}, {true, false}: {1, 4}, {false, false}: {4}, {true, true}: {0, 1, 2, 3, 4, 5}} {
		var parts []*comm.Comm
		subs := deriveAll(t, grids[:6], func(g *comm.Grid) (*comm.Grid, error) { return g.Sub(ctx, keep[:]...) })
		for _, sub := range subs {
			parts = append(parts, sub.Comm())
		}
		requireMembers(ctx, t, parts, members...)
		assert.Equal(t, keep[1], slices.Contains(subs[4].Periodic(), true))
	}
}

func TestABadGridHarmsNothing(t *testing.T) {
	ctx, comms := local(t, 4)
	grids := deriveAll(t, comms, func(c *comm.Comm) (*comm.Grid, error) { return c.Grid(ctx, []int{2, 2}, nil) })
	for want, derive := range map[string]func(*comm.Grid) (*comm.Grid, error){
		"[5] does not fit":   func(g *comm.Grid) (*comm.Grid, error) { return g.Comm().Grid(ctx, []int{5}, nil) },
		"dimension 1 is 0":   func(g *comm.Grid) (*comm.Grid, error) { return g.Comm().Grid(ctx, []int{2, 0}, nil) },
		"] does not fit":     func(g *comm.Grid) (*comm.Grid, error) { return g.Comm().Grid(ctx, []int{2, math.MaxInt}, nil) },
		"values of periodic": func(g *comm.Grid) (*comm.Grid, error) { return g.Comm().Grid(ctx, []int{4}, []bool{}) },
		"keep has 1":         func(g *comm.Grid) (*comm.Grid, error) { return g.Sub(ctx, true) },
		"ask for different":  func(g *comm.Grid) (*comm.Grid, error) { return g.Comm().Grid(ctx, []int{4}, []bool{g.Rank() == 3}) },
		"ranks disagree":     func(g *comm.Grid) (*comm.Grid, error) { return g.Sub(ctx, g.Rank() == 3, g.Rank() != 3) },
	} {
		made, errs := tryToDerive(grids, derive)
		assert.Equal(t, make([]*comm.Grid, 4), made)
		for _, err := range errs {
			require.ErrorContains(t, err, want)
		}
	}
	requireUsable(ctx, t, []*comm.Comm{grids[0].Comm(), grids[1].Comm(), grids[2].Comm(), grids[3].Comm()})
}
