//go:build amd64 || arm64

package comm_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/share"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// A linkMeter counts the bytes that cross links. While it is spoiling, no loan can be opened.
type linkMeter struct {
	crossed  atomic.Int64
	spoiling atomic.Bool
}

type meteredLink struct {
	transport.Link
	*linkMeter
}

func (l meteredLink) Write(head, body []byte) (int, error) {
	if len(body) == share.NoteSize && l.spoiling.Load() {
		body = make([]byte, share.NoteSize)
	}
	n, err := l.Link.Write(head, body)
	l.crossed.Add(int64(n))
	return n, err
}

func (m *linkMeter) on(base transport.Transport) comm.Option {
	return comm.WithTransports(linktest.Wrap(base, func(l transport.Link) transport.Link { return meteredLink{l, m} }))
}

// lent reports whether no more than headers have crossed since it was last asked.
func (m *linkMeter) lent() bool { return m.crossed.Swap(0) < 16<<10 }

func allocated[T any](t *testing.T, c *comm.Comm, n int, value T) []T {
	buf, err := comm.Alloc[T](c, n)
	require.NoError(t, err)
	copy(buf, slices.Repeat([]T{value}, n))
	return buf
}

func registered(t *testing.T, c *comm.Comm, n int, value byte) (buf []byte, release func()) {
	var lender share.Lender
	var note share.Note
	buf = bytes.Repeat([]byte{value}, n)
	defer lender.Register(buf)()
	lender.Lend(buf, false, &note)
	if _, err := new(share.Borrower).Open(&note, n); err != nil {
		t.Skip("this system forbids reading another process: ", err)
	}
	release, err := comm.Register(c, buf)
	require.NoError(t, err)
	return buf, release
}

func requireDelivered(t *testing.T, comms []*comm.Comm, messages ...[]byte) {
	t.Helper()
	var sends []comm.Call
	for _, data := range messages {
		sends = append(sends, comm.Send(data, 1, 0))
	}
	sending := comms[0].Start(t.Context(), sends...)
	for _, data := range messages {
		got := make([]byte, len(data)+1)
		require.NoError(t, comms[1].Do(t.Context(), comm.Recv(got, comm.AnyRank, 0)))
		require.True(t, bytes.Equal(data, got[:len(data)]) && got[len(data)] == 0)
	}
	require.NoError(t, sending.Wait())
}

func TestAllocatedMemoryDoesNotCrossTheLink(t *testing.T) {
	for base, lent := range map[transport.Transport]bool{inproc.New(): true, shm.New(): true, tcp.New(): false} {
		var meter linkMeter
		ctx, comms := local(t, 2, meter.on(base))
		team := reversedAll(ctx, t, comms)
		data := allocated[byte](t, comms[1], long, 0)
		for i := range data {
			data[i] = byte(i % 251)
		}
		requireDelivered(t, team, data, data[12345:long-7])
		assert.Equal(t, lent, meter.lent(), base.Name())

		short := make([]byte, long-1)
		sending := team[0].Start(ctx, comm.Send(data, 1, 0))
		requireError(t, team[1].Do(ctx, comm.Recv(short, 0, 0)), comm.ErrTruncated, 0)
		require.NoError(t, sending.Wait())
		assert.Zero(t, slices.Max(short))

		require.NoError(t, team[0].Do(ctx, comm.Send(data[:100<<10], 1, 0)), "a short send still waits for no receive")
	}
}

// inLongMessages has segments that are lent on any host. The usual ones are not on a crowded one, nor if only registered.
var inLongMessages = algo.Ring.Segment(1 << 20)

func TestCollectivesReduceFromAllocatedMemory(t *testing.T) {
	var meter linkMeter
	ctx, comms := local(t, 2, meter.on(shm.New()))
	const n = 1 << 18
	for _, spoiling := range []bool{false, true} {
		meter.spoiling.Store(spoiling)
		data := [][]int32{allocated[int32](t, comms[0], n, 1), allocated[int32](t, comms[1], n, 2)}
		require.NoError(t, errors.Join(onAll(ctx, comms, func(rank int) comm.Call { return comm.AllReduce(data[rank], data[rank], op.Sum) })...))
		assert.Equal(t, []int32{3, 3, 3, 3}, []int32{slices.Min(data[0]), slices.Max(data[0]), slices.Min(data[1]), slices.Max(data[1])})
		crowded := min(runtime.GOMAXPROCS(0), runtime.NumCPU()) < len(comms)
		assert.Equal(t, !spoiling && !crowded, meter.lent())

		require.NoError(t, errors.Join(onAll(ctx, comms, func(rank int) comm.Call {
			return comm.Reduce(data[rank], data[rank], op.Sum, 1).Using(inLongMessages)
		})...))
		require.NoError(t, errors.Join(onAll(ctx, comms, func(rank int) comm.Call { return comm.Broadcast(data[rank], 1).Using(inLongMessages) })...))
		assert.Equal(t, []int32{6, 6}, []int32{slices.Min(data[0]), slices.Max(data[0])})
		assert.Equal(t, !spoiling, meter.lent())
	}
}

func TestRegisteredMemoryIsLentUntilItIsReleased(t *testing.T) {
	var meter linkMeter
	ctx, comms := local(t, 2, meter.on(shm.New()))
	data, release := registered(t, comms[0], 2*long, 3)
	requireDelivered(t, comms, data, data[5:])
	other := make([]byte, len(data))
	require.NoError(t, errors.Join(onAll(ctx, comms, func(rank int) comm.Call { return comm.Broadcast([][]byte{data, other}[rank], 0).Using(inLongMessages) })...))
	assert.True(t, meter.lent())
	require.NoError(t, errors.Join(onAll(ctx, comms, func(rank int) comm.Call {
		return comm.AllReduce([][]byte{data, other}[rank], [][]byte{data, other}[rank], op.Sum)
	})...))
	assert.Equal(t, len(other), bytes.Count(other, []byte{6}))
	meter.lent()
	release()
	release()
	requireDelivered(t, comms, data)
	assert.False(t, meter.lent())
}

func TestAPeerThatCannotReadRegisteredMemoryStillMapsAllocated(t *testing.T) {
	var meter linkMeter
	core, logs := observer.New(zap.InfoLevel)
	ctx, comms := local(t, 2, meter.on(inproc.New()), comm.WithLogger(zap.New(core)))
	requireUsable(ctx, t, comms)
	data, _ := registered(t, comms[0], long, 3)
	meter.spoiling.Store(true)
	requireDelivered(t, comms, data, data, data)
	assert.False(t, meter.lent())
	assert.Equal(t, 1, logs.FilterMessageSnippet("cannot read").Len())
	meter.spoiling.Store(false)
	requireDelivered(t, comms, allocated[byte](t, comms[0], long, 4))
	assert.True(t, meter.lent())
}

func TestMoreLoansThanAnAllocationHasSlots(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	requireDelivered(t, comms, slices.Repeat([][]byte{allocated[byte](t, comms[0], 257<<10, 1)}, 345)...)
}

func TestASenderThatAbortsMidLoanGivesNoWrongData(t *testing.T) {
	localAndJoined(t, func(t *testing.T, world worldMaker) {
		var meter linkMeter
		ctx, comms := world(t, 2, meter.on(shm.New()))
		data, got := allocated[byte](t, comms[0], 4*long, 0), make([]byte, 4*long)
		ones := bytes.Repeat([]byte{1}, len(data))
		for round := range 10 {
			team := dupAll(ctx, t, comms)
			copy(data, ones)
			team[0].Start(ctx, comm.Send(data, 1, 0))
			require.NoError(t, team[1].Do(ctx, comm.Probe[byte](nil, 0, 0)))
			receiving := team[1].Start(ctx, comm.Recv(got, 0, 0))
			if round%2 == 0 {
				receiving.Done() // sets the helper going
			}
			team[0].Abort(nil)
			clear(data)
			if err := receiving.Wait(); err == nil {
				require.True(t, bytes.Equal(ones, got))
			} else {
				requireError(t, err, comm.ErrAborted, 0)
			}
		}
		requireDelivered(t, comms, data)
		assert.True(t, meter.lent(), "a loan that was called in is no reason to stop lending")
	})
}

func TestAllocAndRegisterRefuseBadArguments(t *testing.T) {
	_, comms := local(t, 1)
	c := comms[0]
	failure := func(_ any, err error) error { return err }
	for i, err := range []error{
		failure(comm.Alloc[int](nil, 1)), failure(comm.Alloc[int](c, -1)), failure(comm.Alloc[int](c, math.MaxInt)), failure(comm.Alloc[byte](c, 1<<60)),
		failure(comm.Alloc[*int](c, 1)), failure(comm.Alloc[struct{}](c, 1)), failure(comm.Register(nil, []int{1})), failure(comm.Register(c, []string{""})),
	} {
		require.ErrorIs(t, err, comm.ErrInvalid, i)
	}
	assert.Empty(t, allocated(t, c, 0, 0))
	release, err := comm.Register[int](c, nil)
	require.NoError(t, err)
	kept := allocated(t, c, 1<<16, 7)
	require.NoError(t, c.Close())
	release()
	assert.Equal(t, 7, slices.Min(kept))
	requireError(t, failure(comm.Alloc[int](c, 1)), comm.ErrClosed, comm.NoRank, "alloc on rank 0")
}

// A dawdlingLink slows down the engine that polls it.
type dawdlingLink struct{ transport.Link }

func (l dawdlingLink) Peek(want int) ([]byte, error) {
	time.Sleep(5 * time.Millisecond)
	return l.Link.Peek(want)
}

func TestCancelledLoansThatAreBeingReadAreFinished(t *testing.T) {
	ctx, comms := local(t, 2, comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return dawdlingLink{l} })))
	requireUsable(ctx, t, comms)
	const length = 32 << 20 // takes longer to read than a cancelled message may stand still
	src, got := allocated(t, comms[0], length, byte(7)), [2][]byte{make([]byte, length), make([]byte, length)}
	polling := comms[1].Start(ctx, comm.Recv([]byte{}, 0, 1))
	receiving := comms[1].Start(ctx, comm.Recv(got[0], 0, 0), comm.Recv(got[1], 0, 0))
	cancellable, cancel := context.WithCancel(ctx)
	sends := comm.Requests{comms[0].Start(cancellable, comm.Send(src, 1, 0)), comms[0].Start(cancellable, comm.Send(src, 1, 0))}
	cancel()
	require.NoError(t, errors.Join(sends.WaitAll(), receiving.Wait(), comms[0].Do(ctx, comm.Send([]byte{}, 1, 1)), polling.Wait()))
	assert.True(t, bytes.Equal(src, got[0]) && bytes.Equal(src, got[1]))
}
