package comm_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
)

func TestSparseReduceScatterGivesTheKnownValues(t *testing.T) {
	ctx, comms := local(t, 4)
	sums, contributed := make([][2]int, 4), make([]bool, 4)
	runTogether(ctx, t, comms, func(r int) comm.Call {
		part := []int{r + 100, r + 1000}
		return comm.SparseReduceScatter(sums[r][:], &contributed[r], []int{(r + 3) % 4, (r + 2) % 4}, [][]int{part, part}, op.Sum)
	})
	assert.Equal(t, [][2]int{{203, 2003}, {205, 2005}, {203, 2003}, {201, 2001}}, sums)
	assert.Equal(t, []bool{true, true, true, true}, contributed)
}

func TestARankThatNobodyContributesToKeepsItsBuffer(t *testing.T) {
	ctx, comms := local(t, 3)
	for _, into := range []bool{false, true} {
		results, contributed := [][]int{{7}, {7}, {7}}, []bool{false, true, true}
		runTogether(ctx, t, comms, func(r int) comm.Call {
			call := comm.SparseReduceScatter(results[r], &contributed[r], []int{0}, [][]int{results[r]}, op.Sum)
			if into {
				return call.Into(layout.Of[int]())
			}
			return call
		})
		assert.Equal(t, [][]int{{21}, {7}, {7}}, results)
		assert.Equal(t, []bool{true, false, false}, contributed)
	}
	contributed := make([]bool, 3)
	runTogether(ctx, t, comms, func(r int) comm.Call {
		return comm.SparseReduceScatter(nil, &contributed[r], []int{2}, [][]int{{}}, op.Sum)
	})
	assert.Equal(t, []bool{false, false, true}, contributed, "an empty block counts")
}

// checkSparseReduction compares seeded patterns, on several rank counts and degrees, with want of the contributors' values.
func checkSparseReduction[T comparable](t *testing.T, o func(rank int) op.Op, value func(rank int) T, want func(sources []int) T) {
	for _, ranks := range long.Pick([]int{1, 2, 5, 8}, []int{1, 2, 5, 8, 13}) {
		p := pattern{seed: 5, ranks: ranks, lengths: []int{3}}
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			for round, radix := range []int{2, 2, 2, 3, 3, 4, 5, 100} {
				var sources []int
				for from := range ranks {
					if to, _ := p.sends(round, from); slices.Contains(to, c.Rank()) {
						sources = append(sources, from)
					}
				}
				to, _ := p.sends(round, c.Rank())
				own, got, contributed := slices.Repeat([]T{value(c.Rank())}, 3), make([]T, 3), false
				call := comm.SparseReduceScatter(got, &contributed, to, slices.Repeat([][]T{own}, len(to)), o(c.Rank()))
				if err := c.Do(ctx, call.Using(algo.Bruck.Radix(radix))); err != nil {
					return err
				}
				assert.Equal(t, sources != nil, contributed)
				if contributed {
					assert.Equal(t, slices.Repeat([]T{want(sources)}, 3), got, "%d ranks, degree %d, from %v", ranks, radix, sources)
				}
				assert.Equal(t, slices.Repeat([]T{value(c.Rank())}, 3), own)
			}
			return nil
		})
	}
}

func checkSparseFold[T comparable](t *testing.T, o op.Op, value func(rank int) T, combine func(a, b T) T) {
	checkSparseReduction(t, func(int) op.Op { return o }, value, func(sources []int) T {
		total := value(sources[0])
		for _, from := range sources[1:] {
			total = combine(total, value(from))
		}
		return total
	})
}

func sumOf(sources []int, value func(rank int) int) (total int) {
	for _, from := range sources {
		total += value(from)
	}
	return total
}

func TestSparseReduceScatterCombinesEachContributionOnce(t *testing.T) {
	checkSparseFold(t, op.Sum, func(r int) uint64 { return 1 << (4 * r) }, func(a, b uint64) uint64 { return a + b })
}

func TestSparseReduceScatterKeepsRankOrder(t *testing.T) {
	type digits struct{ Value, Scale uint64 }
	join := func(a, b digits) digits { return digits{a.Value*b.Scale + b.Value, a.Scale * b.Scale} }
	checkSparseFold(t, op.Func(join), func(r int) digits { return digits{uint64(r + 1), 16} }, join)
}

func TestAReproducibleSparseSumIsTheSameForEveryDegree(t *testing.T) {
	value := func(r int) float32 { return float32(math.Pow(-7.3, float64(r*5%9))) }
	checkSparseFold(t, op.Sum.Reproducible(), value, func(a, b float32) float32 { return a + b })
}

func TestSparseReductionsThatConvertTheirOperands(t *testing.T) {
	always := func(o op.Op) func(int) op.Op { return func(int) op.Op { return o } }
	checkSparseReduction(t, always(op.Avg), func(r int) int8 { return int8(127 - r) }, func(sources []int) int8 {
		return int8(sumOf(sources, func(r int) int { return 127 - r }) / len(sources))
	})
	checkSparseReduction(t, always(op.Avg), func(r int) float64 { return float64(r) }, func(sources []int) float64 {
		return float64(sumOf(sources, func(r int) int { return r })) / float64(len(sources))
	})
	checkSparseReduction(t, always(op.LogicalXor), func(r int) int64 { return int64(r+1) << 40 }, func(sources []int) int64 {
		return int64(len(sources) % 2)
	})
	checkSparseReduction(t, op.PreMulSum[int], func(r int) int { return r + 1 }, func(sources []int) int {
		return sumOf(sources, func(r int) int { return r * (r + 1) })
	})
	big := func(r int) int { return 1 + 255*(1-min(r, 1)) }
	checkSparseReduction(t, always(op.Sum.Wide()), func(r int) datatype.BFloat16 { return datatype.NewBFloat16(float32(big(r))) },
		func(sources []int) datatype.BFloat16 { return datatype.NewBFloat16(float32(sumOf(sources, big))) })
}

func TestAPanicInASparseReductionFailsEveryRank(t *testing.T) {
	ctx, comms := local(t, 3)
	faulty := op.Func(func(int, int) int { panic("no") })
	results := rowsOf[int](3, 1)
	errs := onAll(ctx, comms, func(r int) comm.Call {
		results[r][0] = 7
		return comm.SparseReduceScatter(results[r], nil, []int{0}, [][]int{{1}}, faulty)
	})
	assert.Equal(t, []int{7}, results[0], "the call was over when the panic was caught")
	requireError(t, errs[0], comm.ErrAborted, comm.NoRank, "panicked")
	for _, c := range comms {
		assert.ErrorContains(t, c.Do(ctx, comm.Barrier()), "panicked")
	}
}
