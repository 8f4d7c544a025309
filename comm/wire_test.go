package comm_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func overBFloat16(ctx context.Context, comms []*comm.Comm, data [][]float32, o op.Op) []error {
	return onAll(ctx, comms, func(rank int) comm.Call { return comm.AllReduce(data[rank], data[rank], o).BFloat16Wire() })
}

func TestABFloat16WireKeepsItsBoundAndGivesAllTheSameBits(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 6))
	for _, hosts := range [][]int32{{0}, {0, 0}, {0, 1, 2}, make([]int32, 7), fiveTwoOne, interleaved, fourByFour} {
		ctx, comms, _ := onHosts(t, hosts)
		size := len(hosts)
		for _, n := range []int{0, 1, size + 1, 9001} {
			for o, divisor := range map[op.Op]float64{op.Sum: 1, op.Avg: float64(size)} {
				data, exact, magnitude := make([][]float32, size), make([]float64, n), make([]float64, n)
				for rank := range data {
					for i := range n {
						x := float32(math.Ldexp(random.Float64()-float64(i%2)/2, i%200-100))
						data[rank] = append(data[rank], x)
						exact[i], magnitude[i] = exact[i]+float64(x)/divisor, magnitude[i]+math.Abs(float64(x))/divisor
					}
				}
				require.Equal(t, make([]error, size), overBFloat16(ctx, comms, data, o))
				require.Equal(t, slices.Repeat(data[:1], size), data)
				for i, got := range data[0] {
					if math.Abs(float64(got)-exact[i]) > magnitude[i]/127 {
						require.Failf(t, "over the bound", "%v of %d ranks, element %d: %v is not %v", o, size, i, got, exact[i])
					}
				}
			}
		}
	}
}

func TestABFloat16WireSumsInFloat32AndAveragesWithoutOverflow(t *testing.T) {
	ctx, comms := local(t, 5)
	const large = 1 << 127
	for o, want := range map[op.Op][]float32{op.Sum: {260, float32(math.Inf(1))}, op.Avg: {52, large}} {
		data := [][]float32{{256, large}, {1, large}, {1, large}, {1, large}, {1, large}} // in bfloat16, 256 + 1 is 256
		require.Equal(t, make([]error, 5), overBFloat16(ctx, comms, data, o))
		assert.Equal(t, want, data[4])
	}
}

func TestABFloat16WireSendsHalfTheBytesBetweenHosts(t *testing.T) {
	const n = 1 << 17
	for h, hosts := range map[int][]int32{2: {0, 1}, 3: fiveTwoOne, 4: fourByFour} {
		ctx, comms, border := onHosts(t, hosts)
		require.Equal(t, make([]error, len(hosts)), overBFloat16(ctx, comms, rowsOf[float32](len(hosts), n), op.Sum))
		all, _ := border.take()
		assert.InEpsilon(t, 2*(h-1)*n*4/2, all, 0.05, hosts)
	}
}

func TestABFloat16WireSaysWhatItIsFor(t *testing.T) {
	ctx, comms := local(t, 1)
	x := []float32{1}
	for _, call := range []comm.Call{
		comm.AllReduce([]float64{0}, []float64{1}, op.Sum), comm.AllReduce(x, x, op.Max), comm.Broadcast(x, 0), comm.Send(x, 0, 0),
		comm.AllReduce(x, x, op.Sum).Using(algo.Ring), comm.AllReduce(x, x, op.Sum).Cyclic(1, 0),
	} {
		requireError(t, comms[0].Do(ctx, call.BFloat16Wire()), comm.ErrInvalid, comm.NoRank, "BFloat16Wire")
	}

	ctx, comms = local(t, 2, comm.WithLogger(nil))
	for _, err := range onAll(ctx, comms, func(rank int) comm.Call {
		x := []float32{1}
		return []comm.Call{comm.AllReduce(x, x, op.Sum), comm.AllReduce(x, x, op.Sum).BFloat16Wire()}[rank]
	}) {
		require.ErrorIs(t, err, comm.ErrMismatch)
		require.ErrorContains(t, err, "sent as bfloat16")
	}
}
