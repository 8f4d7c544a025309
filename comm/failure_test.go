package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A briefContext passes its deadline shortly after somebody first waits on it. A clock that started earlier could run out
// on a loaded machine before the call had begun, which gives another error.
type briefContext struct {
	endable
	started sync.Once
}

func (b *briefContext) Done() <-chan struct{} {
	b.started.Do(func() { time.AfterFunc(5*time.Millisecond, func() { close(b.done) }) })
	return b.done
}

func brief(t *testing.T) context.Context {
	return &briefContext{endable: endable{t.Context(), make(chan struct{}), context.DeadlineExceeded}}
}

func TestAnUnmatchedReceiveCancelsCleanly(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		abandoned, got := []int{0}, []int{0}
		requireError(t, comms[0].Do(brief(t), comm.Recv(abandoned, 1, 0)), context.DeadlineExceeded, 1, "waiting for rank 1")

		reason := errors.New("changed my mind")
		cancellable, cancel := context.WithCancelCause(ctx)
		request := comms[0].Start(cancellable, comm.Recv(abandoned, 1, 0))
		cancel(reason)
		requireError(t, request.Wait(), context.Canceled, 1)
		require.ErrorIs(t, request.Wait(), reason)
		requireError(t, comms[0].Do(cancellable, comm.Send(got, 1, 0)), context.Canceled, comm.NoRank)

		require.NoError(t, comms[1].Do(ctx, comm.Send([]int{5}, 0, 0)))
		require.NoError(t, comms[0].Do(ctx, comm.Recv(got, 1, 0)))
		assert.Equal(t, []int{0, 5}, []int{abandoned[0], got[0]})
		requireUsable(ctx, t, comms)
	})
}

func TestPollingWithDeadlinesLosesNoMessage(t *testing.T) {
	ctx, comms := local(t, 2)
	got := make([]int32, 100_000)
	for i := range int32(100) {
		sending := comms[1].Start(ctx, comm.Send(slices.Repeat([]int32{i}, len(got)), 0, 0))
		for limit := time.Microsecond; ; limit *= 2 {
			short, cancel := context.WithTimeout(ctx, limit)
			err := comms[0].Do(short, comm.Recv(got, 1, 0))
			cancel()
			if err == nil {
				break
			}
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, comm.ErrAborted)
		}
		require.NoError(t, sending.Wait())
		require.Equal(t, []int32{i, i}, []int32{slices.Min(got), slices.Max(got)})
	}
}

func TestACancelledCollectiveFailsEveryRank(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 3, transport)
		bystander := comms[1].Start(ctx, comm.Recv([]int{0}, 2, 0))
		deadline, pass := context.WithCancel(ctx)
		barrier := comms[0].Start(expiring{deadline}, comm.Barrier())
		pass()
		requireError(t, barrier.Wait(), context.DeadlineExceeded, 1, "barrier on rank 0", "ranks 1, 2 had not arrived")
		requireError(t, bystander.Wait(), comm.ErrAborted, comm.NoRank, "rank 0 gave up its barrier")
		for _, c := range comms {
			require.ErrorIs(t, c.Do(ctx, comm.Barrier()), comm.ErrAborted)
		}
	})
}

func TestACollectiveWithAnEndedContextFailsEveryRank(t *testing.T) {
	ctx, comms := local(t, 2)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, comms[0].Do(ended, comm.Barrier()), context.Canceled)
	err := comms[1].Do(ctx, comm.Barrier())
	requireError(t, err, comm.ErrAborted, 0, "rank 0 cancelled")
	assert.NotErrorIs(t, err, context.Canceled, "rank 1 did not cancel anything")
}

func TestACancelledLongSendFailsTheCommunicator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		requireUsable(ctx, t, comms)
		cancellable, cancel := context.WithCancel(ctx)
		sending := comms[0].Start(cancellable, comm.Send(make([]int, longCount), 1, 0))
		cancel()
		requireError(t, sending.Wait(), context.Canceled, 1)
		requireError(t, comms[1].Do(ctx, comm.Recv(make([]int, longCount), 0, 0)), comm.ErrAborted, 0)
	})
}

func TestARankThatClosesEarlyIsNamed(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		for _, connected := range []bool{false, true} {
			ctx, comms := local(t, 5, transport)
			if connected {
				requireUsable(ctx, t, comms)
			}
			require.NoError(t, comms[4].Close())
			for _, err := range onAll(ctx, comms[:4], func(int) comm.Call { return comm.Barrier() }) {
				requireError(t, err, comm.ErrPeerLost, 4, "rank 4 closed its communicator")
			}
		}
	})
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 3, transport)
		waiting := comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0))
		require.NoError(t, comms[0].Close())
		requireError(t, waiting.Wait(), comm.ErrClosed, comm.NoRank)
		require.NoError(t, comms[1].Do(ctx, comm.Send([]int{1}, 2, 0)), "nobody was counting on that receive")

		waiting = comms[1].Start(ctx, comm.Broadcast([]int{0}, 2))
		require.ErrorContains(t, comms[1].Close(), "(broadcast of 1 int64, root 2)")
		require.Error(t, waiting.Wait())
		require.ErrorIs(t, comms[2].Do(ctx, comm.Recv([]int{0}, 2, 0)), comm.ErrPeerLost)
	})
}

func TestRanksThatDisagreeFindOut(t *testing.T) {
	floats := func(n int) []float32 { return make([]float32, n) }
	usual := func() comm.Call { return comm.AllReduce(floats(8), floats(8), op.Sum) }
	for name, odd := range map[string]func() comm.Call{
		"count":      func() comm.Call { return comm.AllReduce(floats(9), floats(9), op.Sum) },
		"empty":      func() comm.Call { return comm.AllReduce(floats(0), floats(0), op.Sum) },
		"far longer": func() comm.Call { return comm.AllReduce(floats(longCount), floats(longCount), op.Sum) },
		"type":       func() comm.Call { return comm.AllReduce(make([]int32, 8), make([]int32, 8), op.Sum) },
		"reduction":  func() comm.Call { return comm.AllReduce(floats(8), floats(8), op.Max) },
		"collective": func() comm.Call { return comm.AllGather(floats(32), floats(8)) },
		"algorithm":  func() comm.Call { return usual().Using(algo.Ring) },
	} {
		for oddRank := range 4 {
			runInVirtualTime(t, fmt.Sprint(name, oddRank), func(t *testing.T) {
				ctx, comms := local(t, 4)
				for _, err := range onAll(ctx, comms, func(rank int) comm.Call {
					if rank == oddRank {
						return odd()
					}
					return usual()
				}) {
					require.ErrorIs(t, err, comm.ErrMismatch)
					require.ErrorContains(t, err, "collective 1 is")
				}
			})
		}
	}
}

func TestTwoRootsAreFoundOutAtTheNextWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		requireUsable(ctx, t, comms)
		onAll(ctx, comms, func(rank int) comm.Call { return comm.Broadcast([]int{rank}, rank) })
		err := comms[0].Do(ctx, comm.Recv([]int{0}, 1, 0))
		require.ErrorIs(t, err, comm.ErrMismatch)
		require.ErrorContains(t, err, "collective 2")
		require.ErrorIs(t, comms[1].Close(), comm.ErrMismatch, "no call of this rank has returned it")
	})
}
