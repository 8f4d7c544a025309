package comm_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

func TestASenderWaitsWhenTheUnexpectedQueueIsFull(t *testing.T) {
	ctx, comms := local(t, 2)
	const messages, length = 400, 64 << 10 // 25 MiB
	var sends []*comm.Request
	for i := range messages {
		sends = append(sends, comms[0].Start(ctx, comm.Send(slices.Repeat([]byte{byte(i)}, length), 1, 0)))
	}
	// This gets through only when the receiver has read all that came before it.
	last := comms[0].Start(ctx, comm.Send([]byte{}, 1, 1))
	require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Recv([]byte{}, 0, 1)), last.Wait()))
	held := slices.IndexFunc(sends, func(r *comm.Request) bool { return !isDone(r) })
	assert.Equal(t, 63, held, "messages that fit in 4 MiB")

	got := make([]byte, length)
	for i, send := range sends {
		require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Recv(got, 0, 0)), send.Wait()))
		require.Equal(t, []byte{byte(i), byte(i)}, []byte{got[0], got[length-1]})
	}
}

// The sender runs ahead until it has no credit. An eager message that is held up then must still go once credit
// returns, although its receive is not posted until a later message has arrived.
func TestEagerMessagesMayBeReceivedOutOfOrderForEver(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			buf := make([]int64, 2000)
			for i := range int64(3000) {
				call := comm.Recv(buf, 0, int(i^1)%2)
				buf[0] = i
				if c.Rank() == 0 {
					call = comm.Send(buf, 1, int(i%2))
				}
				if err := c.Do(ctx, call); err != nil {
					return err
				}
				if c.Rank() == 1 && !assert.Equal(t, i^1, buf[0]) {
					break
				}
			}
			return nil
		}, transport)
	})
}

func TestTheCreditForEagerSendsDoesNotDependOnEarlierTraffic(t *testing.T) {
	ctx, comms := local(t, 2)
	buf, got := make([]byte, 256<<10), make([]byte, 256<<10)
	for range 3 {
		sending := comms[0].Start(ctx, comm.Send(buf, 1, 0))
		require.NoError(t, errors.Join(comms[1].Do(ctx, comm.Recv(got, 0, 0)), sending.Wait()))
	}
	last := comms[1].Start(ctx, comm.Recv([]byte{}, 0, 1))
	for range 15 {
		require.NoError(t, comms[0].Do(ctx, comm.Send(buf, 1, 0)))
	}
	require.NoError(t, errors.Join(comms[0].Do(ctx, comm.Send([]byte{}, 1, 1)), last.Wait()))
}

func TestAFloodOfSendsDoesNotHoldUpACollective(t *testing.T) {
	ctx, comms := local(t, 2)
	const flood = 100_000 // more than the credit for eager messages and the limit on RTSs together
	var last *comm.Request
	for i := range flood {
		last = comms[0].Start(context.Background(), comm.Send([]int{i}, 1, 0))
	}
	requireUsable(ctx, t, comms)
	assert.False(t, isDone(last))
	require.ErrorContains(t, comms[0].Close(), "more); wait for them first")
}

func TestABusyReceiverStillTakesEagerMessages(t *testing.T) {
	var sent atomic.Bool
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) (err error) {
		out, in := []int{0}, []int{0}
		if c.Rank() == 0 {
			defer sent.Store(true)
			for i := 0; i < 5000 && err == nil; i++ { // more than the link holds
				err = c.Do(ctx, comm.Send(out, 1, 0))
			}
		}
		for c.Rank() == 1 && !sent.Load() && err == nil {
			err = c.Do(ctx, comm.Send(out, 1, 0), comm.Recv(in, 1, 0))
		}
		return err
	})
}

// narrow is a link that takes a little at a time, and nothing while it is shut.
type narrow struct {
	transport.Link
	shut *atomic.Bool
}

func (l narrow) Write(head, body []byte) (int, error) {
	if l.shut.Load() {
		return 0, nil
	}
	return l.Link.Write(head, body[:min(len(body), 4096)])
}

func narrowLinks(shut *atomic.Bool) comm.Option {
	return comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return narrow{l, shut} }))
}

func TestEagerMessagesDoNotStarveARendezvous(t *testing.T) {
	shut := new(atomic.Bool)
	ctx, comms := local(t, 2, narrowLinks(shut))
	requireUsable(ctx, t, comms)
	const shorts = 20_000
	got := make([]byte, shorts*128)
	sends, receives := []comm.Call{comm.Send(make([]byte, 300<<10), 1, 1)}, []comm.Call(nil)
	for block := range slices.Chunk(got, 128) {
		sends, receives = append(sends, comm.Send(make([]byte, 128), 1, 0)), append(receives, comm.Recv(block, 0, 0))
	}
	last := len(receives) - 1
	early, final := comms[1].Start(ctx, receives[:last]...), comms[1].Start(ctx, receives[last])
	longOne := comms[1].Start(ctx, comm.Recv(make([]byte, 300<<10), 0, 1))
	shut.Store(true) // until all are queued
	sending := comms[0].Start(ctx, sends...)
	shut.Store(false)
	require.NoError(t, final.Wait())
	assert.True(t, isDone(longOne))
	require.NoError(t, errors.Join(early.Wait(), sending.Wait()))
}

func TestASendOfWhichNothingWasWrittenCancelsCleanly(t *testing.T) {
	shut := new(atomic.Bool)
	ctx, comms := local(t, 2, narrowLinks(shut))
	requireUsable(ctx, t, comms)
	shut.Store(true)
	require.ErrorIs(t, comms[0].Do(brief(t), comm.Send([]int{1}, 1, 0)), context.DeadlineExceeded)
	shut.Store(false)
	got := []int{0}
	require.NoError(t, errors.Join(comms[0].Do(ctx, comm.Send([]int{2}, 1, 0)), comms[1].Do(ctx, comm.Recv(got, 0, 0))))
	assert.Equal(t, 2, got[0])
}
