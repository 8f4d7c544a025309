package compress

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// pair returns the two ends of a link with little room.
func pair() (a, b transport.Link) {
	a, b = heaplink.Pair(1024)
	return Wrap(a), Wrap(b)
}

// fillUp writes blocks until one is left half sent, and returns what was taken.
func fillUp(t *testing.T, link transport.Link) (taken []byte) {
	data := float32s.scattered(maxBlock, 0.3)
	for {
		n, err := link.Write(nil, data)
		require.NoError(t, err)
		taken = append(taken, data[:n]...)
		if n == 0 {
			return taken
		}
	}
}

// wakes reports whether watching link ends a wait within a minute of the bubble's time.
func wakes(t *testing.T, link transport.Link, write bool) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	w := transport.NewWaiter()
	defer w.Close()
	link.Watch(w, write)
	w.Wait(ctx)
	return ctx.Err() == nil
}

func expect(t *testing.T, link transport.Link, want []byte) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, got := linkio.New(ctx, link), make([]byte, len(want))
	defer stream.Release()
	_, err := io.ReadFull(stream, got)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
}

func TestTakenBytesArriveWithoutFurtherCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair()
		for _, idle := range []time.Duration{0, 10 * time.Second} {
			sent := fillUp(t, a)
			time.Sleep(idle)
			expect(t, b, sent)
		}
	})
}

func TestWatchSleepsOnPartOfABlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bare, inner := heaplink.Pair(2)
		link, data := Wrap(inner), text(4*minBlock)
		stream := encode(t, data)
		for _, part := range [][]byte{stream[:2], stream[2:50]} {
			write(t, bare, nil, part)
			lent, err := link.Peek(1)
			require.NoError(t, err)
			assert.Empty(t, lent)
			assert.False(t, wakes(t, link, false))
		}
		write(t, bare, nil, stream[50:])
		assert.True(t, wakes(t, link, false))
		expect(t, link, data[:1])
		assert.True(t, wakes(t, link, false), "decoded bytes are waiting")
		expect(t, link, data[1:])
		assert.False(t, wakes(t, link, false))
	})
}

// silentWire never wakes anyone, like a socket whose new room was taken at once.
type silentWire struct{ *wire }

func (silentWire) Watch(*transport.Waiter, bool) {}

func TestAWriterSleepsUntilTheBacklogClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(wire)
		link := Wrap(silentWire{w}).(*compressedLink)
		assert.True(t, wakes(t, link, true), "it would take a block")
		fillUp(t, link)
		assert.False(t, wakes(t, link, true))
		time.AfterFunc(time.Second, func() { w.allow(maxBlock) })
		assert.True(t, wakes(t, link, true))
	})
}

func TestCloseDeliversTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair()
		sent := fillUp(t, a)
		write(t, b, nil, []byte("never read"))
		closed := make(chan error)
		go func() { closed <- a.Close(t.Context()) }()
		time.Sleep(time.Second)
		expect(t, b, sent)
		require.NoError(t, <-closed)
		_, err := b.Peek(1)
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestCloseReportsAnUndeliveredBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := pair()
		fillUp(t, a)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, a.Close(ctx), context.DeadlineExceeded)
	})
}

func TestTwoFullEndsCanCloseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair()
		var closing errgroup.Group
		for _, link := range []transport.Link{a, b} {
			fillUp(t, link)
		}
		for _, link := range []transport.Link{a, b} {
			closing.Go(func() error { return link.Close(t.Context()) })
		}
		assert.NoError(t, closing.Wait())
	})
}

func TestALostPeerEndsTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair()
		fillUp(t, a)
		linkio.Drop(b)
		assert.True(t, wakes(t, a, true))
		_, err := a.Write(nil, []byte{1})
		require.Error(t, err)
		assert.NoError(t, a.Close(t.Context()))
	})
}
