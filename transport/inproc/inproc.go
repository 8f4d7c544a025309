// Package inproc connects ranks in one process through rings on the heap.
package inproc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/transport"
)

// New returns an in-process transport. It connects only ranks that were given this same value.
func New() transport.Transport { return new(hub) }

type hub struct {
	endpoints sync.Map // of *endpoint, by address
}

func (*hub) Name() string { return "inproc" }

func (h *hub) Listen(_ context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Declare(transport.Traits{SharedMemory: true, NoDescriptors: true})
	// A random address cannot be mistaken for one of another process's hub.
	e := &endpoint{hub: h, addr: rand.Text(), ranks: cfg.Size, Listener: heaplink.NewListener()}
	h.endpoints.Store(e.addr, e)
	return e, nil
}

type endpoint struct {
	hub   *hub
	addr  string
	ranks int
	*heaplink.Listener
}

func (e *endpoint) Addr() string { return e.addr }

func (e *endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	if target, ok := e.hub.endpoints.Load(addr); ok {
		near, far := heaplink.Pair(e.ranks)
		switch err := target.(*endpoint).Hand(ctx, far); {
		case err == nil:
			return near, nil
		case !errors.Is(err, net.ErrClosed):
			return nil, err
		}
	}
	return nil, fmt.Errorf("endpoint %s is closed, or belongs to another inproc transport", addr)
}

func (e *endpoint) Close() error {
	e.hub.endpoints.Delete(e.addr)
	return e.Listener.Close()
}
