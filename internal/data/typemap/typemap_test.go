package typemap

import (
	"math"
	"math/big"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
)

var (
	u8  = Of(element.Byte)
	f64 = Of(element.Of[float64]())
)

func structOf(members ...*Map) *Map {
	return Struct(len(members), func(i int) (int, *Map) { return 0, members[i] })
}

func TestNilMap(t *testing.T) {
	m := Handle{}.Map()
	require.ErrorContains(t, m.Err(), "Layout is zero")
	require.ErrorIs(t, m.Check(8, true), m.Err())
	assert.Zero(t, m.Size())
	assert.Same(t, element.Byte, m.Element())
	assert.False(t, Overlap(m, u8, 0))
}

func TestEmptyMapsKeepTheirElement(t *testing.T) {
	none := Contiguous(0, f64)
	for _, m := range []*Map{none, Indexed(nil, nil, f64), structOf(none, structOf()), structOf(Contiguous(0, u8), f64)} {
		assert.Same(t, f64.Element(), m.Element())
	}
}

func TestSimplification(t *testing.T) {
	cube := []int{8, 8, 8}
	for _, m := range []*Map{
		Vector(5, 3, 3, f64),
		Indexed([]int{1, 0, 2}, []int{4, 0, 5}, f64),
		structOf(f64, u8.At(8)),
		Subarray(cube, []int{2, 8, 8}, []int{3, 0, 0}, f64),
	} {
		assert.True(t, m.root.isRun())
	}
	for _, m := range []*Map{
		Subarray(cube, []int{8, 8, 1}, []int{0, 0, 3}, f64),
		Indexed([]int{2, 2, 2}, []int{9, 5, 1}, f64),
	} {
		assert.True(t, m.root.isLoop() && m.root.nest.body.isRun())
	}
}

func TestRegularMapsAreNeverExpanded(t *testing.T) {
	const n = 1000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fifths := Vector(n*n, 1, 5, u8)
	for _, m := range []*Map{
		fifths,
		Vector(n*n, 1, -5, u8).At(5 * (n*n - 1)),
		Contiguous(n, Resized(Vector(n, 1, 5*n, u8), 0, 5)),
		structOf(fifths.At(2), fifths),
		structOf(Vector(n*n, 2, 5, u8).At(2), fifths),
	} {
		require.NoError(t, m.Check(math.MaxInt, true))
		assert.False(t, Overlap(m, fifths, 1))
		assert.True(t, Overlap(m, fifths, 5*n))
		assert.False(t, Overlap(m, Run(1), 5*n+1))
	}
	require.ErrorContains(t, Vector(n*n, 1, 0, u8).Check(1, true), "twice")
	require.ErrorContains(t, structOf(fifths, fifths.At(5)).Check(math.MaxInt, true), "twice")
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(n*n), "not even a byte for each run")
}

func TestOverlapAtTheEndsOfInt(t *testing.T) {
	wide := VectorBytes(2, 1, math.MaxInt-1, u8)
	assert.True(t, Overlap(wide, wide, math.MaxInt-1))
	assert.False(t, Overlap(wide, wide, math.MaxInt-2))
	assert.False(t, Overlap(wide, wide, math.MinInt))
	assert.False(t, Overlap(u8.At(-3), u8.At(math.MaxInt-1), math.MaxInt))
	assert.True(t, Overlap(u8.At(math.MinInt), Run(2).At(-1), math.MinInt))
}

func TestOverlapDoesNotAllocate(t *testing.T) {
	m := Indexed([]int{1, 2, 1}, []int{9, 0, 5}, f64)
	assert.Zero(t, testing.AllocsPerRun(10, func() { Overlap(m, Run(8), 56) }))
}

func TestConcurrentFirstUse(t *testing.T) {
	m := structOf(Vector(100, 1, 2, u8), Vector(50, 1, 4, u8).At(1))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			assert.False(t, Overlap(m, u8, 3))
			assert.NoError(t, m.Check(200, true))
		})
	}
	wg.Wait()
}

func TestArithmetic(t *testing.T) {
	values := []int{math.MinInt, math.MinInt + 1, math.MinInt / 2, -2, -1, 0, 1, 2, math.MaxInt/2 + 1, math.MaxInt}
	for _, op := range []struct {
		checked func(*arithmetic, int, int) int
		exact   func(z, x, y *big.Int) *big.Int
	}{{(*arithmetic).add, (*big.Int).Add}, {(*arithmetic).sub, (*big.Int).Sub}, {(*arithmetic).mul, (*big.Int).Mul}} {
		for _, x := range values {
			for _, y := range values {
				var a arithmetic
				got := big.NewInt(int64(op.checked(&a, x, y)))
				want := op.exact(new(big.Int), big.NewInt(int64(x)), big.NewInt(int64(y)))
				assert.Equal(t, got.Cmp(want) != 0, a.overflowed, "%d, %d", x, y)
			}
		}
	}
}
