package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

func TestAStartedCallProgressesWithNobodyWaiting(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 3, transport)
		data := [][]int32{slices.Repeat([]int32{1}, longCount), slices.Repeat([]int32{2}, longCount), slices.Repeat([]int32{4}, longCount)}
		first := comms[0].Start(ctx, comm.AllReduce(data[0], data[0], op.Sum))
		assert.False(t, isDone(first))
		comms[1].Start(ctx, comm.AllReduce(data[1], data[1], op.Sum))
		require.NoError(t, comms[2].Do(ctx, comm.AllReduce(data[2], data[2], op.Sum)))
		<-first.Done()
		assert.Equal(t, []int32{7, 7}, []int32{slices.Min(data[0]), slices.Max(data[0])})
		requireUsable(ctx, t, comms)
	})
}

func TestManyGoroutinesMayWaitForOneRequest(t *testing.T) {
	ctx, comms := local(t, 2)
	got := []int{0}
	request := comms[0].Start(ctx, comm.Recv(got, 1, 0))
	var waiters errgroup.Group
	for range 5 {
		waiters.Go(request.Wait)
	}
	require.NoError(t, comms[1].Do(ctx, comm.Send([]int{9}, 0, 0)))
	require.NoError(t, errors.Join(waiters.Wait(), request.Wait()))
	assert.Equal(t, 9, got[0])
}

func TestPreparedCallsReadTheirBuffersAfresh(t *testing.T) {
	commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
		own, sum, fromLeft := []int{0}, []int{0}, []int{0}
		left := (c.Rank() + 3) % 4
		step, err := c.Prepare(comm.Recv(fromLeft, left, 0), comm.AllReduce(sum, own, op.Sum), comm.Send(own, (c.Rank()+1)%4, 0))
		for round := 0; round < 20 && err == nil; round++ {
			own[0] = round * c.Rank()
			if round%2 == 0 {
				err = step.Do(ctx)
			} else {
				err = step.Start(ctx).Wait()
			}
			assert.Equal(t, []int{6 * round, left * round}, []int{sum[0], fromLeft[0]})
		}
		return err
	})
}

func TestPreparedCallsCannotRunTwiceAtOnce(t *testing.T) {
	ctx, comms := local(t, 2)
	got := []int{0}
	prepared, err := comms[0].Prepare(comm.Recv(got, 1, 0))
	require.NoError(t, err)
	running := prepared.Start(ctx)
	requireError(t, prepared.Do(ctx), comm.ErrInvalid, comm.NoRank, "still running")
	require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Send([]int{3}, 0, 0)), running.Wait()))
	assert.Equal(t, 3, got[0])
}

func TestNoCallsAtAll(t *testing.T) {
	ctx, comms := local(t, 2)
	require.NoError(t, comms[0].Do(ctx))
	assert.True(t, isDone(comms[0].Start(ctx)))
}

func TestAnOldRequestIsUntouchedByLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		early, cancelEarly := context.WithCancel(ctx)
		old := comms[0].Start(early, comm.Recv([]int{0}, 1, 0))
		synctest.Wait()
		require.NoError(t, comms[1].Do(ctx, comm.Send([]int{1}, 0, 0)))
		require.NoError(t, old.Wait())

		late, cancelLate := context.WithCancel(ctx)
		later := comms[0].Start(late, comm.Recv([]int{0}, 1, 0)) // the engine reuses what old had
		cancelEarly()
		synctest.Wait()
		assert.True(t, isDone(old))
		assert.False(t, isDone(later))
		cancelLate()
		require.ErrorIs(t, later.Wait(), context.Canceled)
		assert.NoError(t, old.Wait())
	})
}

func TestSendsDoNotStarveAStartedReceive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 3)
		a, b := comms[0], comms[1]
		for _, peer := range comms[1:] { // makes the links
			r := peer.Start(ctx, comm.Recv([]int{0}, 0, 0))
			require.NoError(t, a.Do(ctx, comm.Send([]int{0}, peer.Rank(), 0)))
			require.NoError(t, r.Wait())
		}
		standing := a.Start(ctx, comm.Recv([]int{0}, comm.AnyRank, 99))
		send := func() {
			require.NoError(t, a.Do(ctx, comm.Send([]int{0}, 2, 1)))
			require.NoError(t, comms[2].Do(ctx, comm.Recv([]int{0}, 0, 1)))
			time.Sleep(70 * time.Microsecond)
		}
		for range 10 {
			send()
		}
		recv := a.Start(ctx, comm.Recv([]int{0}, 1, 2))
		began := time.Now()
		ssend := b.Start(ctx, comm.Send([]int{7}, 0, 2).Mode(comm.Synchronous))
		for !isDone(ssend) {
			send()
		}
		assert.Less(t, time.Since(began), 5*time.Millisecond)
		require.NoError(t, b.Do(ctx, comm.Send([]int{0}, 0, 99)))
		require.NoError(t, comm.Requests{recv, standing}.WaitAll())
	})
}
