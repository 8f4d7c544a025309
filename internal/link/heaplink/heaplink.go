// Package heaplink makes links between goroutines from rings on the heap.
package heaplink

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/tutti/tutti/internal/link/ring"
	"github.com/tutti/tutti/transport"
)

// Pair returns the two ends of a link, sized for a job of that many ranks.
func Pair(ranks int) (transport.Link, transport.Link) {
	mem := make([]byte, ring.Size(ranks))
	a, b := new(link), new(link)
	a.End, b.End = ring.NewEnd(mem, 0, b.wake), ring.NewEnd(mem, 1, a.wake)
	return a, b
}

// Loop returns a link that reads what it writes. It carries a rank's messages to itself.
func Loop() transport.Link {
	l := new(link)
	l.End = ring.NewLoop(l.wake)
	return l
}

type link struct {
	*ring.End
	waiter atomic.Pointer[transport.Waiter]
}

// wake is the ring's doorbell. The ring calls it only after Watch has set the waiter.
func (l *link) wake() { l.waiter.Load().Wake() }

func (*link) Pumped() bool { return false }

func (l *link) Watch(w *transport.Waiter, write bool) {
	l.waiter.Store(w)
	if !l.Sleep(write) {
		w.Wake()
	}
}

func (l *link) Close(context.Context) error {
	l.Shut()
	return nil
}

// A Listener is the accepting half of an endpoint in this process. Its methods are safe for concurrent use.
type Listener struct {
	dialed  chan transport.Link
	closed  chan struct{}
	closing sync.Once
}

// NewListener returns an open listener.
func NewListener() *Listener {
	return &Listener{dialed: make(chan transport.Link), closed: make(chan struct{})}
}

// Hand waits until Accept takes the far end of a link. Its error is net.ErrClosed or that of ctx.
func (l *Listener) Hand(ctx context.Context, far transport.Link) error {
	select {
	case l.dialed <- far:
		return nil
	case <-l.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Accept implements [transport.Endpoint].
func (l *Listener) Accept() (transport.Link, error) {
	select {
	case link := <-l.dialed:
		return link, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [transport.Endpoint]. It may be called again.
func (l *Listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}
