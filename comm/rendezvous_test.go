package comm_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

// requireDelivered starts all the sends on rank 0, and then receives the messages one by one on rank 1.
func requireDelivered(ctx context.Context, t *testing.T, comms []*comm.Comm, messages ...[]byte) {
	t.Helper()
	var sends []comm.Call
	for _, data := range messages {
		sends = append(sends, comm.Send(data, 1, 0))
	}
	sending := comms[0].Start(ctx, sends...)
	for _, data := range messages {
		got := make([]byte, len(data)+1)
		require.NoError(t, comms[1].Do(ctx, comm.Recv(got, comm.AnyRank, 0)))
		require.True(t, bytes.Equal(data, got[:len(data)]) && got[len(data)] == 0)
	}
	require.NoError(t, sending.Wait())
}

func TestRendezvousOnADerivedCommunicator(t *testing.T) {
	data := make([]byte, longCount)
	for i := range data {
		data[i] = byte(i % 251)
	}
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, world := local(t, 2, transport)
		comms := reversedAll(ctx, t, world)
		requireDelivered(ctx, t, comms, data, data[12345:longCount-7])

		short := make([]byte, longCount-1)
		sending := comms[0].Start(ctx, comm.Send(data, 1, 0))
		requireError(t, comms[1].Do(ctx, comm.Recv(short, 0, 0)), comm.ErrTruncated, 0)
		require.NoError(t, sending.Wait())
		assert.Zero(t, slices.Max(short))

		require.NoError(t, comms[0].Do(ctx, comm.Send(data[:100<<10], 1, 0)), "an eager send waits for no receive")
	})
}

func TestCollectivesWhoseSegmentsNeedARendezvous(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		const n = 1 << 18
		ctx, comms := local(t, 2, transport)
		data, whole := [][]int32{slices.Repeat([]int32{1}, n), slices.Repeat([]int32{2}, n)}, algo.Ring.Segment(4*n)
		runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.AllReduce(data[rank], data[rank], op.Sum) })
		assert.Equal(t, []int32{3, 3, 3, 3}, []int32{slices.Min(data[0]), slices.Max(data[0]), slices.Min(data[1]), slices.Max(data[1])})
		runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Reduce(data[rank], data[rank], op.Sum, 1).Using(whole) })
		runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Broadcast(data[rank], 1).Using(whole) })
		assert.Equal(t, []int32{6, 6}, []int32{slices.Min(data[0]), slices.Max(data[0])})
	})
}

func TestHundredsOfRendezvousSendsOfOneBuffer(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	requireDelivered(ctx, t, comms, slices.Repeat([][]byte{bytes.Repeat([]byte{1}, 257<<10)}, 345)...)
}

func TestASenderThatAbortsDuringARendezvousGivesNoWrongData(t *testing.T) {
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		ctx, world := start(2, comm.WithLogger(nil))
		ones := bytes.Repeat([]byte{1}, 4*longCount)
		data, got := make([]byte, len(ones)), make([]byte, len(ones))
		for round := range 10 {
			comms := dupAll(ctx, t, world)
			copy(data, ones)
			comms[0].Start(ctx, comm.Send(data, 1, 0))
			require.NoError(t, comms[1].Do(ctx, comm.Probe[byte](nil, 0, 0)))
			receiving := comms[1].Start(ctx, comm.Recv(got, 0, 0))
			if round%2 == 0 {
				receiving.Done() // wakes the progress goroutine
			}
			comms[0].Abort(nil)
			clear(data)
			if err := receiving.Wait(); err == nil {
				require.True(t, bytes.Equal(ones, got))
			} else {
				requireError(t, err, comm.ErrAborted, 0)
			}
		}
		requireDelivered(ctx, t, world, data)
	})
}

func TestCancelledSendsThatKeepMovingAreFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := commtest.NewNetwork(t)
		ctx, comms := local(t, 2, comm.WithTransports(network))
		requireUsable(ctx, t, comms)
		network.Delay(0, 1, 50*time.Millisecond)
		const length = 16 << 20 // takes longer to pass than a cancelled message may stand still
		src, got := bytes.Repeat([]byte{7}, length), rowsOf[byte](2, length)
		receiving := comms[1].Start(ctx, comm.Recv(got[0], 0, 0), comm.Recv(got[1], 0, 0))
		cancellable, cancel := context.WithCancel(ctx)
		sends := comm.Requests{comms[0].Start(cancellable, comm.Send(src, 1, 0)), comms[0].Start(cancellable, comm.Send(src, 1, 0))}
		cancel()
		require.NoError(t, errors.Join(sends.WaitAll(), receiving.Wait()))
		assert.True(t, bytes.Equal(src, got[0]) && bytes.Equal(src, got[1]))
	})
}
