package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// letRun returns when what two ranks can do without a third has been done, by making them talk for a while.
func letRun(ctx context.Context, t *testing.T, comms []*comm.Comm) {
	for range 10 {
		runTogether(ctx, t, comms[:2], func(rank int) comm.Call { return comm.Send([]int{0}, 1-rank, 0) })
		runTogether(ctx, t, comms[:2], func(rank int) comm.Call { return comm.Recv([]int{0}, 1-rank, 0) })
	}
}

func TestAllSyncOnEntryReadsNothingUntilAllHaveEntered(t *testing.T) {
	for name, call := range map[string]func(buf []int) comm.Call{
		"plain":  func(buf []int) comm.Call { return comm.AllReduce(buf, buf, op.Max) },
		"layout": func(buf []int) comm.Call { return comm.Broadcast(buf, 0).From(intsAt(0)) },
		"scaled": func(buf []int) comm.Call { return comm.Scan(buf, buf, op.PreMulSum(1)) },
		"cyclic": func(buf []int) comm.Call { return comm.Scan(buf, buf, op.Sum).Cyclic(1, 0) },
	} {
		ctx, comms := local(t, 3)
		bufs := rowsOf[int](3, 1)
		start := func(rank int) *comm.Request {
			return comms[rank].Start(ctx, call(bufs[rank]).Sync(comm.AllSync, comm.NoSync))
		}
		first, second := start(0), start(1)
		letRun(ctx, t, comms)
		bufs[0][0] = 7 // the last rank to enter may still write the buffers of the others
		require.NoError(t, errors.Join(start(2).Wait(), first.Wait(), second.Wait()))
		assert.Equal(t, [][]int{{7}, {7}, {7}}, bufs, name)
	}
}

func TestAllSyncOnExitLetsNoRankLeaveUntilAllHaveTheirData(t *testing.T) {
	for _, exit := range []comm.SyncMode{comm.MySync, comm.NoSync, comm.AllSync} {
		ctx, comms := local(t, 3)
		bufs := [][]int{{0, 7}, {0, 0}, {0, 0}}
		requireUsable(ctx, t, comms)
		start := func(rank int) *comm.Request {
			return comms[rank].Start(ctx, comm.Broadcast(bufs[rank], 0).Into(intsAt(1)).Using(algo.Flat).Sync(comm.MySync, exit))
		}
		first, second := start(0), start(1)
		if exit != comm.AllSync {
			require.NoError(t, errors.Join(first.Wait(), second.Wait(), start(2).Wait()), "they need not wait for the last")
			continue
		}
		letRun(ctx, t, comms)
		assert.False(t, isDone(first) || isDone(second))
		last := start(2)
		require.NoError(t, first.Wait())
		assert.Equal(t, [][]int{{0, 7}, {0, 7}, {0, 7}}, bufs, "as soon as any rank has left")
		require.NoError(t, errors.Join(second.Wait(), last.Wait()))
	}
}

func TestNoSyncMeetsMySync(t *testing.T) {
	ctx, comms := local(t, 2)
	bufs := [][]int{{1}, {2}}
	calls := []comm.Call{comm.AllReduce(bufs[0], bufs[0], op.Sum), comm.AllReduce(bufs[1], bufs[1], op.Sum).Sync(comm.NoSync, comm.NoSync)}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return calls[rank] })
	assert.Equal(t, [][]int{{3}, {3}}, bufs)
}

func TestBarrierIDsMustMatchUnlessAnonymous(t *testing.T) {
	ctx, comms := local(t, 3)
	for _, ids := range [][]int{{4, 4, 4}, {comm.AnyID, -1, -1}, {comm.AnyID, 4, 5}, {comm.AnyID, comm.AnyID, comm.AnyID}, {0, -1, 0}, {0, comm.AnyID, 0}} {
		named := slices.Compact(slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return id == comm.AnyID }))
		for _, err := range onAll(ctx, comms, func(rank int) comm.Call { return comm.BarrierID(ids[rank]) }) {
			if len(named) > 1 {
				requireError(t, err, comm.ErrMismatch, comm.NoRank, "barrier", "one gave the id")
			} else {
				require.NoError(t, err, ids)
			}
		}
	}
}

func TestMistakesWithSyncModes(t *testing.T) {
	ctx, comms := local(t, 2)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"only collectives have sync modes": comm.Send([]int{1}, 0, 0).Sync(comm.AllSync, comm.AllSync),
		"there is no such sync mode":       comm.Barrier().Sync(comm.MySync, 3),
		"root 2 is out of range":           comm.Broadcast([]int{1}, 2).Sync(comm.AllSync, comm.AllSync),
		"zero value":                       comm.Call{}.Sync(comm.AllSync, comm.AllSync).From(intsAt(0)).Cyclic(1, 0),
	})
}

func TestRanksThatDisagreeAboutAModifier(t *testing.T) {
	sum := func(o op.Op) comm.Call { return comm.AllReduce(make([]int, 1), []int{1}, o) }
	plain, gathered := func() comm.Call { return sum(op.Sum) }, func() comm.Call { return comm.AllGatherV(rowsOf[int](2, 1), []int{1}) }
	variants := map[string]func() comm.Call{
		"plain":        plain,
		"entry":        func() comm.Call { return plain().Sync(comm.AllSync, comm.MySync) },
		"exit":         func() comm.Call { return plain().Sync(comm.MySync, comm.AllSync) },
		"cyclic":       func() comm.Call { return plain().Cyclic(1, 0) },
		"offset":       func() comm.Call { return plain().Cyclic(1, 1) },
		"block":        func() comm.Call { return plain().Cyclic(2, 1) },
		"cyclic max":   func() comm.Call { return sum(op.Max).Cyclic(1, 0) },
		"ring":         func() comm.Call { return plain().Using(algo.Ring) },
		"reproducible": func() comm.Call { return sum(op.Sum.Reproducible()) },
		"wide":         func() comm.Call { return sum(op.Sum.Wide()) },
		"scaled":       func() comm.Call { return sum(op.PreMulSum(1)) },
		"layout":       func() comm.Call { return comm.AllReduce(make([]int, 2), []int{1}, op.Sum).From(intsAt(0, 0)) },
		"parts":        gathered,
		"blocks":       func() comm.Call { return comm.AllGather(make([]int, 2), []int{1}) },
		"inbox":        func() comm.Call { return new(comm.Inbox[int]).AllGather([]int{1}) },
		"other inbox":  func() comm.Call { return new(comm.Inbox[float64]).AllGather([]float64{1}) },
		"barrier":      comm.Barrier,
		"barrier id":   func() comm.Call { return comm.BarrierID(comm.AnyID) },
	}
	for first := range variants {
		for second := range variants {
			if first >= second || testing.Short() && second != "plain" {
				continue
			}
			runInVirtualTime(t, first+" and "+second, func(t *testing.T) {
				ctx, comms := local(t, 2)
				errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call { return variants[[]string{first, second}[rank]]() })
				assert.NotContains(t, errs, nil)
			})
		}
	}
}
