package compress

import (
	"context"
	"io"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/transport"
)

// A wire is a link that reads what it writes, and ends when that runs out.
type wire struct {
	bytes  []byte
	read   int
	mu     sync.Mutex // for room, which the backlog's timer uses too
	room   int
	writes int
}

func newWire() *wire { return &wire{room: math.MaxInt} }

func (w *wire) Write(head, body []byte) (taken int, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes++
	for _, part := range [2][]byte{head, body} {
		n := min(len(part), w.room)
		w.bytes, w.room, taken = append(w.bytes, part[:n]...), w.room-n, taken+n
	}
	return taken, nil
}

// allow gives the wire room for n more bytes.
func (w *wire) allow(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.room = n
}

func (w *wire) Peek(int) ([]byte, error) {
	if w.read == len(w.bytes) {
		return nil, io.EOF
	}
	return w.bytes[w.read:], nil
}

func (w *wire) Discard(n int) { w.read += n }

func (w *wire) Read(p []byte) (int, error) {
	lent, err := w.Peek(len(p))
	n := copy(p, lent)
	w.Discard(n)
	return n, err
}

func (*wire) Pumped() bool { return false }

func (*wire) Watch(w *transport.Waiter, _ bool) { w.Wake() }
func (*wire) Close(context.Context) error       { return nil }

func write(t testing.TB, link transport.Link, head, body []byte) {
	t.Helper()
	n, err := link.Write(head, body)
	require.NoError(t, err)
	require.Equal(t, len(head)+len(body), n)
}

// encode returns what crosses the inner link for these writes.
func encode(t testing.TB, writes ...[]byte) []byte {
	t.Helper()
	w := newWire()
	link := Wrap(w)
	for _, body := range writes {
		write(t, link, nil, body)
	}
	return w.bytes
}

// decode returns what a link gives for stream, and the error with which it ends unless that is io.EOF.
func decode(stream []byte) ([]byte, error) { return io.ReadAll(Wrap(&wire{bytes: stream})) }
