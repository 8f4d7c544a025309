package linktest

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/transport"
)

// A Counter is an in-process transport that counts what its links carry. They take every write whole, so one write is
// one frame. They hold only the bytes in flight, so a thousand ranks can all be linked.
type Counter struct {
	Frames, Bytes atomic.Int64

	endpoints sync.Map // by address
	listens   atomic.Int64
}

// Name implements [transport.Transport].
func (*Counter) Name() string { return "counter" }

// Listen implements [transport.Transport].
func (c *Counter) Listen(context.Context, transport.Config) (transport.Endpoint, error) {
	e := &counterEnd{counter: c, addr: strconv.FormatInt(c.listens.Add(1), 10), Listener: heaplink.NewListener()}
	c.endpoints.Store(e.addr, e)
	return e, nil
}

type counterEnd struct {
	counter *Counter
	addr    string
	*heaplink.Listener
}

func (e *counterEnd) Addr() string { return e.addr }

func (e *counterEnd) Dial(ctx context.Context, addr string) (transport.Link, error) {
	found, ok := e.counter.endpoints.Load(addr)
	if !ok {
		return nil, net.ErrClosed
	}
	target, lanes := found.(*counterEnd), new([2]lane)
	if err := target.Hand(ctx, &countedLink{e.counter, &lanes[0], &lanes[1]}); err != nil {
		return nil, err
	}
	return &countedLink{e.counter, &lanes[1], &lanes[0]}, nil
}

// A lane is one direction of a link.
type lane struct {
	sync.Mutex
	unread []byte
	closed bool
	reader *transport.Waiter
}

// wake tells the reader, if it is asleep.
func (l *lane) wake() {
	if l.reader != nil {
		l.reader.Wake()
		l.reader = nil
	}
}

type countedLink struct {
	counter *Counter
	in, out *lane
}

func (l *countedLink) Write(head, body []byte) (int, error) {
	l.counter.Frames.Add(1)
	l.counter.Bytes.Add(int64(len(head) + len(body)))
	l.out.Lock()
	defer l.out.Unlock()
	l.out.unread = append(append(l.out.unread, head...), body...)
	l.out.wake()
	return len(head) + len(body), nil
}

func (l *countedLink) Peek(int) ([]byte, error) {
	l.in.Lock()
	defer l.in.Unlock()
	if len(l.in.unread) == 0 && l.in.closed {
		return nil, io.EOF
	}
	return l.in.unread, nil
}

func (l *countedLink) Discard(n int) {
	l.in.Lock()
	defer l.in.Unlock()
	if n == len(l.in.unread) {
		l.in.unread = l.in.unread[:0]
	} else {
		l.in.unread = l.in.unread[n:]
	}
}

func (l *countedLink) Read(p []byte) (int, error) {
	lent, err := l.Peek(len(p))
	n := copy(p, lent)
	l.Discard(n)
	return n, err
}

func (*countedLink) Pumped() bool { return false }

func (l *countedLink) Watch(w *transport.Waiter, write bool) {
	l.in.Lock()
	defer l.in.Unlock()
	l.in.reader = w
	if write || l.in.closed || len(l.in.unread) > 0 {
		l.in.wake()
	}
}

func (l *countedLink) Close(context.Context) error {
	l.out.Lock()
	defer l.out.Unlock()
	l.out.closed = true
	l.out.wake()
	return nil
}
