package heaplink

import (
	"context"
	"net"
	"sync"

	"github.com/tutti/tutti/transport"
)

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
