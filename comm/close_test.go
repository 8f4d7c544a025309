package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

func TestCloseNamesTheStartedCallsThatItDrops(t *testing.T) {
	logger, logs := warnings()
	ctx, comms := local(t, 2, logger)
	other := dupAll(ctx, t, comms)
	comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0))
	other[0].Start(ctx, comm.Send(make([]byte, 1<<20), 1, 7))
	err := comms[0].Close()
	require.ErrorIs(t, err, comm.ErrClosed)
	require.ErrorContains(t, err, "(send of 1048576 uint8 to rank 1, tag 7)")
	assert.Equal(t, 1, logs.FilterMessage("Close has returned an error").Len())
}

func buffer(ctx context.Context, t *testing.T, c *comm.Comm, to int, data []byte) {
	require.NoError(t, c.SetSendBuffer(ctx, len(data)))
	require.NoError(t, c.Do(ctx, comm.Send(data, to, 0).Mode(comm.Buffered)))
}

func closeAside(c *comm.Comm) <-chan error {
	closed := make(chan error, 1)
	go func() { closed <- c.Close() }()
	return closed
}

func TestCloseWaitsForALateReceiverAndTakesNothingItself(t *testing.T) {
	t.Parallel()
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		logger, logs := warnings()
		ctx, comms := start(3, logger, comm.WithStallWarning(500*time.Millisecond))
		want, got := bytes.Repeat([]byte{7}, 1<<20), make([]byte, 1<<20)
		buffer(ctx, t, comms[0], 1, want)
		blocked := comms[0].Start(ctx, comm.Recv([]int{0}, 2, 0))
		closed := closeAside(comms[0])

		require.ErrorIs(t, blocked.Wait(), comm.ErrClosed)
		require.ErrorIs(t, comms[0].Do(ctx, comm.Recv([]int{0}, 2, 0)), comm.ErrClosed)
		for _, c := range comms[1:] {
			require.ErrorIs(t, c.Do(ctx, comm.Recv([]int{0}, 0, 1).Idle()), comm.ErrPeerLost, "it does not wait for a rank that waits for it")
		}
		require.Eventually(t, func() bool { return logs.Len() > 0 }, time.Minute, 10*time.Millisecond)
		assert.Equal(t, "send of 1048576 uint8 to rank 1, tag 0", logs.All()[0].ContextMap()["call"])
		assert.Empty(t, closed)

		require.NoError(t, comms[1].Do(ctx, comm.Recv(got, comm.AnyRank, 0)))
		assert.True(t, bytes.Equal(want, got))
		require.NoError(t, <-closed)
	})
}

func TestRanksThatCloseWithBufferedSendsToEachOtherDoNotHang(t *testing.T) {
	t.Parallel()
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		ctx, comms := world(t, 3, comm.WithLogger(nil))
		for _, sub := range [][]*comm.Comm{dupAll(ctx, t, comms), comms} {
			var closed []<-chan error
			for rank, to := range []int{1, 0, 2} {
				buffer(ctx, t, sub[rank], to, make([]byte, 1<<20))
			}
			for _, c := range sub {
				closed = append(closed, closeAside(c))
			}
			for _, err := range closed {
				require.ErrorContains(t, <-err, "a buffered message was not sent")
			}
		}
	})
}

func TestADerivedCommunicatorLeavesItsBufferedSendsToTheJob(t *testing.T) {
	for _, received := range []bool{true, false} {
		runInVirtualTime(t, fmt.Sprint(received), func(t *testing.T) {
			ctx, comms := local(t, 2, comm.WithLogger(nil))
			other := dupAll(ctx, t, comms)
			want, got := bytes.Repeat([]byte{7}, 1<<20), make([]byte, 1<<20)
			buffer(ctx, t, other[0], 1, want)
			require.NoError(t, other[0].Close())
			requireUsable(ctx, t, comms)
			if !received {
				require.NoError(t, other[1].Close())
				require.ErrorContains(t, comms[0].Close(), "a buffered message was not sent")
				return
			}
			closed := closeAside(comms[0])
			require.NoError(t, errors.Join(other[1].Do(ctx, comm.Recv(got, 0, 0)), <-closed))
			assert.True(t, bytes.Equal(want, got))
		})
	}
}

func TestClosingTheJobReportsWhatWentWrongInDerivedCommunicators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 2, logger)
		disagreeing, aborted := dupAll(ctx, t, comms), dupAll(ctx, t, comms)
		onAll(ctx, disagreeing, func(rank int) comm.Call { return comm.Broadcast([]int{rank}, rank) })
		requireUsable(ctx, t, comms)
		aborted[1].Abort(errors.New("out of ideas"))
		<-aborted[0].Done()
		require.ErrorContains(t, comms[0].Close(), "root 1")
		_ = comms[1].Close() // it may have been told of the mismatch
		passTime(time.Second)
		assert.Contains(t, fmt.Sprint(logs.FilterMessage("a communicator has failed").All()), "out of ideas")
	})
}

func TestAStandingReceiveWhosePeerClosesIsNotLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, logs := warnings()
		ctx, comms := local(t, 2, logger)
		requireUsable(ctx, t, comms)
		standing := comms[0].Start(ctx, comm.Recv([]int{0}, 1, 0).Idle(), comm.Recv([]int{0}, comm.AnyRank, 1).Idle())
		require.NoError(t, comms[1].Close())
		<-standing.Done()
		require.NoError(t, comms[0].Close())
		passTime(5 * time.Second)
		assert.Empty(t, logs.All())
	})
}
