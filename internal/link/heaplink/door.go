package heaplink

import (
	"context"
	"net"
	"sync"

	"github.com/tutti/tutti/transport"
)

// A Door is the accepting half of an endpoint in this process.
type Door struct {
	dialed  chan transport.Link
	closed  chan struct{}
	closing sync.Once
}

// NewDoor returns one that is open.
func NewDoor() *Door { return &Door{dialed: make(chan transport.Link), closed: make(chan struct{})} }

// Hand waits until Accept takes the far end of a link. Its error is net.ErrClosed or that of ctx.
func (d *Door) Hand(ctx context.Context, far transport.Link) error {
	select {
	case d.dialed <- far:
		return nil
	case <-d.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Accept implements [transport.Endpoint].
func (d *Door) Accept() (transport.Link, error) {
	select {
	case link := <-d.dialed:
		return link, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [transport.Endpoint]. It may be called again.
func (d *Door) Close() error {
	d.closing.Do(func() { close(d.closed) })
	return nil
}
