package comm_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

const longCount = 1 << 20 // elements in a message that is too long to be eager

func TestMessagesDoNotOvertake(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		lengths := []int{longCount, 1, 0, 60_000, longCount, 5}
		var sends []comm.Call
		for i, length := range lengths {
			sends = append(sends, comm.Send(slices.Repeat([]int32{int32(i + 1)}, length), 1, 0))
		}
		sending := comms[0].Start(ctx, sends...)
		for i, length := range lengths {
			got := make([]int32, longCount+1)
			require.NoError(t, comms[1].Do(ctx, comm.Recv(got, 0, 0)))
			want := append(slices.Repeat([]int32{int32(i + 1)}, length), make([]int32, longCount+1-length)...)
			require.True(t, slices.Equal(want, got), "message %d", i)
		}
		require.NoError(t, sending.Wait())
	})
}

func TestTagsSelectMessages(t *testing.T) {
	for _, from := range []int{0, 1} { // also from itself
		ctx, comms := local(t, 2)
		for tag := range 3 {
			require.NoError(t, comms[from].Do(ctx, comm.Send([]int{10 + tag}, 1, comm.MaxTag-tag)))
		}
		requireUsable(ctx, t, comms)
		for _, tag := range []int{2, 0, 1} {
			got := []int{0}
			require.NoError(t, comms[1].Do(ctx, comm.Recv(got, from, comm.MaxTag-tag)))
			assert.Equal(t, 10+tag, got[0])
		}
	}
}

func TestAnUnsuitableMessageIsConsumedAndWritesNothing(t *testing.T) {
	for _, length := range []int{4, longCount} {
		ctx, comms := local(t, 2)
		data := slices.Repeat([]int32{0x01010101}, length)
		sending := comms[0].Start(ctx, comm.Send(data, 1, 5), comm.Send(data, 1, 5), comm.Send(data, 1, 5))

		short := make([]int32, length-1)
		requireError(t, comms[1].Do(ctx, comm.Recv(short, 0, 5)), comm.ErrTruncated, 0, "receive on rank 1", "tag 5", "longer")
		assert.Zero(t, slices.Max(short))
		floats := make([]float32, length)
		requireError(t, comms[1].Do(ctx, comm.Recv(floats, 0, 5)), comm.ErrMismatch, 0, "sent int32", "for float32")
		assert.Zero(t, slices.Max(floats))
		bytes := make([]byte, 4*length)
		require.NoError(t, comms[1].Do(ctx, comm.Recv(bytes, 0, 5)))
		assert.Equal(t, byte(1), slices.Min(bytes))
		require.NoError(t, sending.Wait())
	}
}

func TestManyGoroutinesSendAndReceive(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
			right, left := (c.Rank()+1)%3, (c.Rank()+2)%3
			var workers errgroup.Group
			for tag := range 12 {
				length := 1 << (3 * tag / 2)
				workers.Go(func() error {
					for round := range 20 {
						if err := c.Do(ctx, comm.Send(slices.Repeat([]int{100*round + tag}, length), right, tag)); err != nil {
							return err
						}
					}
					return nil
				})
				workers.Go(func() error {
					got := make([]int, length)
					for round := range 20 {
						if err := c.Do(ctx, comm.Recv(got, left, tag)); err != nil {
							return err
						}
						assert.Equal(t, []int{100*round + tag, 100*round + tag}, []int{slices.Min(got), slices.Max(got)})
					}
					return nil
				})
			}
			return workers.Wait()
		}, transport)
	})
}

func TestWhatWasSentArrivesAfterTheSenderCloses(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, 2, transport)
		for tag := range 4 {
			require.NoError(t, comms[0].Do(ctx, comm.Send(slices.Repeat([]byte{byte(tag)}, 200_000), 1, tag)))
		}
		require.NoError(t, comms[0].Close())
		got := make([]byte, 200_000)
		for tag := 3; tag >= 0; tag-- {
			require.NoError(t, comms[1].Do(ctx, comm.Recv(got, 0, tag)))
			assert.Equal(t, byte(tag), got[len(got)-1])
		}
		requireError(t, comms[1].Do(ctx, comm.Recv(got, 0, 0)), comm.ErrPeerLost, 0, "rank 0 has closed")
		requireError(t, comms[1].Do(ctx, comm.Send(got, 0, 0)), comm.ErrPeerLost, 0, "rank 0 has closed")
		require.NoError(t, comms[1].Do(ctx, comm.Send(got[:1], 1, 0), comm.Recv(got[1:], 1, 0)), "other ranks can still be reached")
	})
}
