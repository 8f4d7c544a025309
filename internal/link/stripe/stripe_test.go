package stripe

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A line is one connection. Its ring is small, so that chunks go on to the next. It ends for its reader after so many bytes.
type line struct {
	transport.Link
	left, written int
}

func (l *line) Write(head, body []byte) (int, error) {
	n, err := l.Link.Write(head, body)
	l.written += n
	return n, err
}

func (l *line) Peek(want int) ([]byte, error) {
	if l.left == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	lent, err := l.Link.Peek(want)
	return lent[:min(len(lent), l.left)], err
}

func (l *line) Discard(n int) {
	l.left -= n
	l.Link.Discard(n)
}

func (l *line) Read(p []byte) (int, error) {
	lent, err := l.Peek(len(p))
	n := copy(p, lent)
	l.Discard(n)
	return n, err
}

// transfer sends data over so many connections, which the two ends get at different times, and returns what has arrived.
func transfer(t *testing.T, random *rand.Rand, data []byte, conns, cutAfter int) (arrived []byte, used int, err error) {
	var sender, receiver *Link
	var lines []*line
	for i := range conns {
		a, b := heaplink.Pair(256)
		near, far := &line{Link: a, left: len(data)}, &line{Link: b, left: 2 * len(data)}
		if lines = append(lines, near); i == conns-1 && cutAfter > 0 {
			far.left = cutAfter
		}
		if i == 0 {
			sender, receiver = New(0, func() {}), New(0, func() {})
			sender.Add(linkio.NewBacklog(near))
			receiver.Add(linkio.NewBacklog(far))
			require.True(t, sender.Open())
			sender.growth.used = MaxConns
			continue
		}
		time.AfterFunc(time.Duration(random.IntN(5))*time.Millisecond, func() { sender.Add(linkio.NewBacklog(near)) })
		time.AfterFunc(time.Duration(random.IntN(5))*time.Millisecond, func() { receiver.Add(linkio.NewBacklog(far)) })
	}
	lengths, closed := rand.New(rand.NewPCG(random.Uint64(), 0)), make(chan error)
	go func() {
		stream := linkio.New(t.Context(), sender)
		defer stream.Release()
		for rest := data; len(rest) > 0; {
			n, err := stream.Write(rest[:min(len(rest), 1+lengths.IntN(1<<lengths.IntN(19)))])
			if rest = rest[n:]; err != nil {
				break
			}
		}
		closed <- sender.Close(t.Context())
	}()
	stream := linkio.New(t.Context(), receiver)
	defer stream.Release()
	for buf := make([]byte, 100_000); err == nil; time.Sleep(100 * time.Microsecond) {
		var n int
		n, err = stream.Read(buf[:1+random.IntN(len(buf))])
		arrived = append(arrived, buf[:n]...)
	}
	linkio.Drop(receiver)
	require.NoError(t, <-closed)
	time.Sleep(time.Second)
	for _, l := range lines {
		used += min(l.written/1000, 1)
	}
	return arrived, used, err
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestBytesArriveInOrderOverAnyConnections(t *testing.T) {
	data := noise(3 << 20)
	for seed := range 12 {
		synctest.Test(t, func(t *testing.T) {
			conns := 1 + seed%4
			arrived, used, err := transfer(t, rand.New(rand.NewPCG(uint64(seed), 0)), data, conns, 0)
			require.ErrorIs(t, err, io.EOF, "seed %d", seed)
			assert.True(t, bytes.Equal(data, arrived), "seed %d", seed)
			assert.Equal(t, conns, used, "seed %d", seed)
		})
	}
}

func TestOneBrokenConnectionEndsTheStreamAfterWhatCameBefore(t *testing.T) {
	data := noise(3 << 20)
	for seed, cutAfter := range []int{headerSize, headerSize + 3, 2 * headerSize, 5000, 200_000} {
		synctest.Test(t, func(t *testing.T) {
			arrived, _, err := transfer(t, rand.New(rand.NewPCG(uint64(seed), 1)), data, 3, cutAfter)
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "cut after %d", cutAfter)
			assert.True(t, bytes.HasPrefix(data, arrived), "cut after %d", cutAfter)
		})
	}
}

func TestAsManyConnectionsAreUsedAsPay(t *testing.T) {
	for name, k := range map[string]struct {
		perConn, line int // KiB a millisecond
		pause         time.Duration
		want          int
	}{
		"one fills the line":    {perConn: 1000, line: 1000, want: 1},
		"three would fill it":   {perConn: 1000, line: 3000, want: 4},
		"nothing would fill it": {perConn: 1000, line: 1 << 30, want: MaxConns},
		"it is seldom full":     {perConn: 1000, line: 1 << 30, pause: time.Second, want: 1},
	} {
		conns, now := 1, time.Now()
		g, used := newGrowth(10*time.Millisecond, func() { conns++ }), map[int]int{}
		for range 20_000 {
			now, g.bytes = now.Add(time.Millisecond+k.pause), g.bytes+min(g.used*k.perConn, k.line)<<10
			g.full(now, conns)
			used[g.used]++
		}
		assert.Greater(t, used[k.want], 19_000, "%s: %v", name, used)
		assert.LessOrEqual(t, conns, min(2*k.want, MaxConns), name)
	}
}

func TestTheEndOfAnIdleConnectionDoesNotOvertakeTheDataOnAnother(t *testing.T) {
	idle, idleEnd := heaplink.Pair(2)
	busy, busyEnd := heaplink.Pair(2)
	link := New(0, nil)
	link.Add(idleEnd)
	_, _ = idle.Write(make([]byte, headerSize), nil)
	link.Add(busyEnd)
	defer linkio.Drop(link)
	linkio.Drop(idle)
	lent, err := link.Peek(1)
	require.NoError(t, err)
	require.Empty(t, lent)

	_, err = busy.Write(new(Link).header(4), []byte("late"))
	require.NoError(t, err)
	linkio.Drop(busy)
	stream := linkio.New(t.Context(), link)
	defer stream.Release()
	arrived, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, "late", string(arrived))
}
