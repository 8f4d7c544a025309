package kernel

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

type loc[V, I any] struct {
	value V
	index I
}

// compareFloats puts NaN first, then numbers in the given direction.
func compareFloats(x, y float64, direction int) int {
	if math.IsNaN(x) || math.IsNaN(y) {
		return cmp.Compare(x, y)
	}
	return direction * cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
}

func checkLoc[V datatype.Number, I integer](t *testing.T, compare func(x, y V, direction int) int) {
	rapid.Check(t, func(t *rapid.T) {
		rng, n := seeded(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(0, 60).Draw(t, "n")
		values, indexes := randomSlice[V](rng, 6), randomSlice[I](rng, 4) // Few, so that there are ties.
		in := make([][]loc[V, I], 3)
		for rank := range in {
			in[rank] = make([]loc[V, I], n)
			for i := range n {
				in[rank][i].value, in[rank][i].index = values[rng.IntN(len(values))], indexes[rng.IntN(len(indexes))]
			}
		}
		for direction, o := range []Op{MinLoc, MaxLoc} {
			order := func(a, b loc[V, I]) int {
				return cmp.Or(compare(a.value, b.value, 1-2*direction), cmp.Compare(a.index, b.index))
			}
			want := plainFold(in, func(a, b loc[V, I]) loc[V, I] { return slices.MinFunc([]loc[V, I]{a, b}, order) })
			got := fold(t, o, in...)
			require.Zero(t, slices.CompareFunc(want, got, order), "%v", o)
			requireSameBits(t, got, fold(t, o, in[2], in[0], in[1]))
		}
	})
}

func checkIntegerLoc[V, I integer](t *testing.T) {
	checkLoc[V, I](t, func(x, y V, direction int) int { return direction * cmp.Compare(x, y) })
}

func checkFloatLoc[V float, I integer](t *testing.T) {
	checkLoc[V, I](t, func(x, y V, direction int) int { return compareFloats(float64(x), float64(y), direction) })
}

func checkHalfLoc[V half, I integer](t *testing.T) {
	checkLoc[V, I](t, func(x, y V, direction int) int {
		return compareFloats(float64(x.Float32()), float64(y.Float32()), direction)
	})
}

func TestLocFollowsGoComparisons(t *testing.T) {
	checkIntegerLoc[int8, uint64](t)
	checkIntegerLoc[int16, uint32](t)
	checkIntegerLoc[int32, uint16](t)
	checkIntegerLoc[int64, uint8](t)
	checkIntegerLoc[uint8, int8](t)
	checkIntegerLoc[uint16, int16](t)
	checkIntegerLoc[uint32, int32](t)
	checkIntegerLoc[uint64, int64](t)
	checkFloatLoc[float32, int64](t)
	checkFloatLoc[float64, int32](t)
	checkHalfLoc[datatype.Float16, int64](t)
	checkHalfLoc[datatype.BFloat16, uint8](t)
}

func TestLocCopiesTheWinnerWhole(t *testing.T) {
	nan := math.Float32frombits(0x7fc01234)
	a, b := []loc[float32, int64]{{1, 0}}, []loc[float32, int64]{{nan, 7}}
	element.Bytes(b)[5] = 0xee // Padding, where int64 is aligned to 8.
	mustForElement[loc[float32, int64]](t, MinLoc).Combine(element.Bytes(a), element.Bytes(a), element.Bytes(b))
	requireSameBits(t, b, a)
}

func BenchmarkLoc(b *testing.B) { benchmarkFamily[loc[float64, int]](b, MinLoc) }
