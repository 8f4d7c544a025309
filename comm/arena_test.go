package comm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A rank that is behind on one communicator keeps the root's arena full, and then frees it in the midst of long calls on another.
// Their fragments, which go now one way and now the other, must stay in order.
func TestCallsAreRightWhileAnArenaFillsAndEmpties(t *testing.T) {
	const ranks, short = 4, 300
	ctx, world := local(t, ranks)
	behind := dupAll(ctx, t, world)
	want := make([]int32, 700_000)
	for i := range want {
		want[i] = int32(i)
	}
	requireEachRank(t, world, func(c *comm.Comm) error {
		for round := range 4 {
			numbers, calls := make([]int, short), make([]comm.Call, short)
			for i := range calls {
				numbers[i] = i * (1 - min(c.Rank(), 1))
				calls[i] = comm.Broadcast(numbers[i:i+1], 0).Using(algo.Arena)
			}
			data, sums := make([]int32, len(want)), make([]int32, len(want))
			var early *comm.Request
			if c.Rank() == 0 {
				copy(data, want)
				early = behind[0].Start(ctx, calls...)
			}
			long := c.Start(ctx, comm.Broadcast(data, 0).Using(algo.Arena), comm.AllReduce(sums, want, op.Max).Using(algo.Arena))
			if early == nil {
				early = behind[c.Rank()].Start(ctx, calls...)
			}
			if err := (comm.Requests{early, long}).WaitAll(); err != nil {
				return err
			}
			if !slices.Equal(data, want) || !slices.Equal(sums, want) || numbers[short-1] != short-1 || !slices.IsSorted(numbers) {
				t.Errorf("round %d is wrong on rank %d", round, c.Rank())
			}
		}
		return nil
	})
}

func TestAMismatchIsSeenInTheArena(t *testing.T) {
	for name, call := range map[string]func(rank int) comm.Call{
		"lengths": func(rank int) comm.Call { return comm.AllReduce(make([]int, 1+rank/3), make([]int, 1+rank/3), op.Sum) },
		"roots":   func(rank int) comm.Call { return comm.Broadcast([]int{0}, rank) }, // nobody reads
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms := local(t, 4)
			for range 4 { // until all have opened each other's arenas
				require.Equal(t, make([]error, 4), onAll(ctx, comms, func(int) comm.Call { return comm.Barrier().Using(algo.Arena) }))
			}
			onAll(ctx, comms, func(rank int) comm.Call { return call(rank).Using(algo.Arena) })
			passTime(5 * time.Second)
			for _, c := range comms {
				require.ErrorIs(t, c.Err(), comm.ErrMismatch)
			}
		})
	}
}
