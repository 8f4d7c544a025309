package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

type tensor interface{ Rank() int }

type vector []int

func (vector) Rank() int { return 1 }

func TestAnInterfaceStandsForTheSliceThatItHolds(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		me, got := c.Rank(), rowsOf[int](10, 2)
		own, both := any([]int{me + 1}), any([]int{me + 1, 10})
		onRoot := func(buf any) any { return []any{buf, nil}[me] }
		got[0][0] = 5 * (1 - me)
		err := c.Do(ctx,
			comm.Broadcast(any(got[0]), 0),
			comm.AllReduce[tensor](vector(got[1]), vector{me, 1}, op.Sum),
			comm.Reduce(onRoot(got[2]), both, op.Sum, 0),
			comm.Gather(onRoot(got[3]), own, 0),
			comm.Scatter(any(got[4][:1]), onRoot(both), 0),
			comm.AllGatherV([]any{got[5][1:], got[5][:1]}, own),
			comm.GatherV([]any{onRoot(got[6][:1]), onRoot(got[6][1:])}, own, 0),
			comm.AllToAllV([]any{got[7][:1-me], got[7][1 : 2-me]}, []any{own, nil}),
			comm.ReduceScatterV(any(got[8][:1]), []any{own, own}, op.Sum),
			comm.Send(both, 1-me, 0), comm.Recv(any(got[9]), 1-me, 0), comm.Send[any](nil, comm.NoRank, 0))
		assert.Equal(t, [][][]int{
			{{5, 0}, {1, 2}, {3, 20}, {1, 2}, {1, 0}, {2, 1}, {1, 2}, {1, 2}, {3, 0}, {2, 10}},
			{{5, 0}, {1, 2}, {0, 0}, {0, 0}, {10, 0}, {2, 1}, {0, 0}, {0, 0}, {3, 0}, {1, 10}},
		}[me], got)
		return err
	})
}

func TestMistakesWithInterfaces(t *testing.T) {
	ctx, comms := local(t, 2)
	ints := any([]int32{1})
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"one buffer is a []int32 and another a []float32": comm.AllReduce(ints, any([]float32{1}), op.Sum),
		"one buffer is a []int32 and another a string":    comm.AllGatherV([]any{ints, "x"}, ints),
		"a buffer cannot be of type *[]int32":             comm.Send(any(new([]int32)), 0, 0),
		"holds a pointer":                                 comm.Send(any([]string{""}), 0, 0),
	})
	for _, call := range []comm.Call{
		comm.Send[any](nil, 0, 0), comm.Recv[any](nil, 0, 0), comm.Broadcast[any](nil, 0), comm.AllReduce(nil, ints, op.Sum),
		comm.Reduce(ints, nil, op.Sum, 0), comm.Scatter(nil, ints, 0), comm.GatherV([]any{ints, ints}, nil, 0),
	} {
		requireAllRefused(ctx, t, comms, map[string]comm.Call{"is a nil interface": call})
	}
	requireError(t, comms[0].Do(ctx, comm.Reduce(nil, ints, op.Sum, 0)), comm.ErrInvalid, comm.NoRank, "dst has 0 elements")
}

func TestCallsOnInterfacesAndNamedNumbersDoNotAllocate(t *testing.T) {
	ctx, comms := local(t, 1)
	flat, named, forces := any([]float32{1}), []brain{1}, [][3]float64{{}}
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		require.NoError(t, comms[0].Do(ctx, comm.AllReduce(flat, flat, op.Sum), comm.AllReduce(named, named, op.Sum), comm.AllReduce(forces, forces, op.Sum)))
	}))
}
