package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/test/reference"
)

func TestCollectivesMatchTheReference(t *testing.T) {
	for _, links := range transports() {
		t.Run(links.Name(), func(t *testing.T) {
			for _, ranks := range []int{1, 2, 3, 4, 7, 12} {
				// The more ranks, the fewer cases by default, and the fewest where links cost system calls.
				nth := map[int]int{1: 1, 2: 1, 3: 1, 4: 1, 7: 7, 12: 7}[ranks]
				if links.Name() != "inproc" {
					nth = map[int]int{1: 7, 2: 1, 3: 7, 4: 7, 7: 23, 12: 47}[ranks]
				}
				commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
					return reference.Sample(ctx, c, long.Pick(nth, 1), 0, 1, ranks-1, 1000)
				}, comm.WithTransports(links))
			}
		})
	}
}

func TestCallsOfManyFragmentsMatchTheReference(t *testing.T) {
	count := 1_100_003 // over two fragments of any algorithm
	if testing.Short() {
		count = 70_001
	}
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		return reference.Sample(ctx, c, long.Pick(11, 1), count)
	})
}

func TestManyRanks(t *testing.T) {
	commtest.Run(t, long.Pick(81, 130), func(ctx context.Context, c *comm.Comm) error {
		for _, collective := range reference.Collectives() {
			calls, check := reference.Case{Collective: collective, Count: 3, Op: op.Sum, Root: 77}.Calls(c)
			if err := errors.Join(c.Do(ctx, calls...), check()); err != nil {
				return err
			}
		}
		return nil
	})
}

// reduceAll returns the allreduce of one value a rank, which all ranks must agree on.
func reduceAll[T datatype.Number](t *testing.T, o op.Op, values ...T) T {
	results := make([]T, len(values))
	commtest.Run(t, len(values), func(ctx context.Context, c *comm.Comm) (err error) {
		results[c.Rank()], err = comm.AllReduceOne(ctx, c, values[c.Rank()], o)
		return err
	})
	for _, result := range results {
		assert.Equal(t, fmt.Sprint(results[0]), fmt.Sprint(result))
	}
	return results[0]
}

func TestAverageDoesNotOverflow(t *testing.T) {
	half := datatype.NewFloat16(60000)
	assert.Equal(t, half, reduceAll(t, op.Avg, half, half, half, half))
	assert.Equal(t, int8(110), reduceAll[int8](t, op.Avg, 120, 100))
	assert.Equal(t, -2, reduceAll(t, op.Avg, -3, -3, -2), "truncated toward zero")
	assert.Equal(t, uint64(math.MaxUint64-1), reduceAll[uint64](t, op.Avg, math.MaxUint64, math.MaxUint64, math.MaxUint64-3))
	assert.Equal(t, int64(math.MinInt64), reduceAll[int64](t, op.Avg, math.MinInt64, math.MinInt64, math.MinInt64))
	assert.InEpsilon(t, math.MaxFloat64, reduceAll(t, op.Avg, math.MaxFloat64, math.MaxFloat64, math.MaxFloat64), 1e-15)
}

func TestMinAndMaxFollowTheBuiltins(t *testing.T) {
	negativeZero := math.Copysign(0, -1)
	assert.True(t, math.IsNaN(reduceAll(t, op.Min, 1, math.NaN(), -1)))
	assert.True(t, math.IsNaN(reduceAll(t, op.Max, 1, -1, math.NaN())))
	assert.True(t, math.Signbit(reduceAll(t, op.Min, 0, negativeZero, 0)))
	assert.False(t, math.Signbit(reduceAll(t, op.Max, negativeZero, 0, negativeZero)))
}

func TestNamedAndComplexTypes(t *testing.T) {
	type level uint16
	assert.Equal(t, level(6), reduceAll[level](t, op.Sum, 1, 2, 3))
	assert.Equal(t, -5+10i, reduceAll(t, op.Prod, 1+2i, 3+4i))
}

func TestAllReduceGivesTheSameBitsOnEveryRankAndRun(t *testing.T) {
	ranks, count := 6, long.Pick(5003, 20_011)
	for _, algorithm := range algo.For("allreduce") {
		var first []float32
		eachTransport(t, func(t *testing.T, transport comm.Option) {
			results := make([][]float32, ranks)
			commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
				random := rand.New(rand.NewPCG(7, uint64(c.Rank())))
				data := make([]float32, count)
				for i := range data {
					data[i] = float32(math.Ldexp(random.NormFloat64(), random.IntN(20)))
				}
				results[c.Rank()] = data
				return c.Do(ctx, comm.AllReduce(data, data, op.Sum).Using(algorithm))
			}, transport)
			if first == nil {
				first = results[0]
			}
			for rank, result := range results {
				assert.True(t, slices.Equal(first, result), "%s, rank %d", algorithm, rank)
			}
		})
	}
}

func TestNoRankLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	const ranks, rounds = 5, 50
	for _, algorithm := range algo.For("barrier") {
		var entered atomic.Int64
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			for round := range int64(rounds) {
				entered.Add(1)
				if err := c.Do(ctx, comm.Barrier().Using(algorithm)); err != nil {
					return err
				}
				assert.GreaterOrEqual(t, entered.Load(), (round+1)*ranks, algorithm)
			}
			return nil
		})
	}
}

func TestReduceIgnoresDstOffTheRoot(t *testing.T) {
	ctx, comms := local(t, 3)
	src := [][]float64{{1, 2}, {3, 4}, {5, 9}}
	dst := [][]float64{nil, {0, 0}, src[2][1:]}
	errs := onAll(ctx, comms, func(rank int) comm.Call { return comm.Reduce(dst[rank], src[rank], op.Avg, 1) })
	require.Equal(t, make([]error, 3), errs)
	assert.Equal(t, [][]float64{nil, {3, 5}, {9}}, dst)
}

// Results this long are written past the cache, in whole lines, so their ends and odd offsets take another path.
func TestLongResultsAtOddAddresses(t *testing.T) {
	const ranks, block = 3, 3<<20 + 7
	pattern := func(from, to int) []byte {
		data := make([]byte, block)
		_, _ = rand.NewChaCha8([32]byte{byte(from), byte(to)}).Read(data)
		return data
	}
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		me, room := c.Rank(), make([]byte, ranks*block+2)
		src, dst := slices.Concat(pattern(me, 0), pattern(me, 1), pattern(me, 2)), room[1:len(room)-1]
		require.NoError(t, c.Do(ctx, comm.AllToAll(dst, src)))
		require.True(t, bytes.Equal(slices.Concat([]byte{0}, pattern(0, me), pattern(1, me), pattern(2, me), []byte{0}), room))
		left := (me + 2) % ranks
		require.NoError(t, c.Do(ctx, comm.Send(src, (me+1)%ranks, 0), comm.Recv(dst, left, 0)))
		require.True(t, bytes.Equal(slices.Concat([]byte{0}, pattern(left, 0), pattern(left, 1), pattern(left, 2), []byte{0}), room))
		return nil
	})
}
