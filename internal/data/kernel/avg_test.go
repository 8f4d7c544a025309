package kernel

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

const maxRanks = 1 << 16

// meanOf averages one input a rank, adding in rank order.
func meanOf[T datatype.Number](r Reduction, inputs ...[]T) []T {
	result := make([]T, len(inputs[0]))
	total, wide := make([]byte, len(result)*r.Size), make([]byte, len(result)*r.Size)
	r.Widen(total, element.Bytes(inputs[0]), len(inputs))
	for _, input := range inputs[1:] {
		r.Widen(wide, element.Bytes(input), len(inputs))
		r.Combine(total, total, wide)
	}
	r.Narrow(element.Bytes(result), total, len(inputs))
	return result
}

// mean averages one value a rank.
func mean[T datatype.Number](t *testing.T, values ...T) T {
	t.Helper()
	return meanOf(mustFor(t, Avg, datatype.Of[T]()), slices.Collect(slices.Chunk(values, 1))...)[0]
}

func meanOfCopies[T datatype.Number](t *testing.T, value T, ranks int) T {
	t.Helper()
	return mean(t, slices.Repeat([]T{value}, ranks)...)
}

func requireOwnMean[T datatype.Number](t *testing.T, ranks int, values ...T) {
	t.Helper()
	for _, value := range values {
		require.Equal(t, value, meanOfCopies(t, value, ranks), "%T on %d ranks", value, ranks)
	}
}

func checkExactMean[T integer](t *testing.T) {
	r := portable[codeAvg][datatype.Of[T]()]
	t.Run(datatype.Of[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		const n = 16
		rng := seeded(rapid.Uint64().Draw(t, "seed"))
		inputs := make([][]T, rapid.IntRange(1, 20).Draw(t, "ranks"))
		for rank := range inputs {
			inputs[rank] = randomSlice[T](rng, n)
		}
		for i, got := range meanOf(r, inputs...) {
			total := new(big.Int)
			for _, input := range inputs {
				if input[i] < 0 {
					total.Add(total, big.NewInt(int64(input[i])))
				} else {
					total.Add(total, new(big.Int).SetUint64(uint64(input[i])))
				}
			}
			require.Equal(t, total.Quo(total, big.NewInt(int64(len(inputs)))).String(), fmt.Sprint(got))
		}
	}))
}

func TestIntegerAvgIsTheExactMeanTruncated(t *testing.T) {
	checkExactMean[int8](t)
	checkExactMean[int16](t)
	checkExactMean[int32](t)
	checkExactMean[int64](t)
	checkExactMean[uint8](t)
	checkExactMean[uint16](t)
	checkExactMean[uint32](t)
	checkExactMean[uint64](t)

	assert.Equal(t, int8(110), mean[int8](t, 120, 100))
	assert.Equal(t, int64(0), mean[int64](t, -1, 0))
	assert.Equal(t, int64(0), mean[int64](t, math.MinInt64, math.MaxInt64))
	assert.Equal(t, int64(0), mean[int64](t, -1<<32, 1<<32-1, 1, 1))
}

func TestIntegerAvgDoesNotOverflow(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, maxRanks} {
		requireOwnMean[int16](t, ranks, math.MinInt16, math.MaxInt16)
		requireOwnMean[uint16](t, ranks, math.MaxUint16)
		requireOwnMean[int32](t, ranks, math.MinInt32, math.MaxInt32)
		requireOwnMean[int64](t, ranks, math.MinInt64, math.MaxInt64)
		requireOwnMean[uint64](t, ranks, math.MaxUint64)
	}
}

func TestFloatAvgDoesNotOverflow(t *testing.T) {
	requireOwnMean(t, 4, datatype.NewFloat16(60000))
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, maxRanks} {
		requireOwnMean(t, ranks, datatype.NewFloat16(maxFloat16), datatype.NewFloat16(-maxFloat16))
		requireOwnMean(t, ranks, datatype.BFloat16FromBits(0x7f7f))
		if ranks == 5 || ranks == 9 {
			// These totals round down by more than half a unit of the mean.
			require.Contains(t, []float32{math.MaxFloat32, math.Nextafter32(math.MaxFloat32, 0)}, meanOfCopies[float32](t, math.MaxFloat32, ranks))
			require.Contains(t, []float64{math.MaxFloat64, math.Nextafter(math.MaxFloat64, 0)}, meanOfCopies(t, math.MaxFloat64, ranks))
			continue
		}
		requireOwnMean[float32](t, ranks, math.MaxFloat32, -math.MaxFloat32)
		requireOwnMean(t, ranks, math.MaxFloat64, -math.MaxFloat64)
	}
}

func TestFloatAvgIsSumOverRanks(t *testing.T) {
	rng := seeded(1)
	for ranks := 1; ranks <= 40; ranks++ {
		values, total := make([]float32, ranks), float32(0)
		for i := range values {
			values[i] = float32(rng.NormFloat64())
			total += values[i]
		}
		require.True(t, sameFloat(total/float32(ranks), mean(t, values...)), "%v", values)
	}
	assert.Equal(t, complex64(2-3i), mean[complex64](t, 1-1i, 2-2i, 3-6i))
	assert.Equal(t, 2-3i, mean(t, 1-1i, 2-2i, 3-6i))
}

func Test16BitAvgKeepsSubnormalsAndInfinities(t *testing.T) {
	requireOwnMean(t, 7, datatype.Float16FromBits(1), datatype.NewFloat16(float32(math.Inf(-1))))
	requireOwnMean(t, 7, datatype.BFloat16FromBits(1), datatype.NewBFloat16(float32(math.Inf(-1))))
}
