// Package inproc connects ranks in one process through rings on the heap.
package inproc

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/heaplink"
	"github.com/tutti/tutti/transport"
)

// New returns an in-process transport. It connects only ranks that were given this same value.
func New() transport.Transport {
	return &hub{endpoints: map[string]*endpoint{}}
}

type hub struct {
	mu        sync.Mutex
	endpoints map[string]*endpoint
}

func (*hub) Name() string { return "inproc" }

func (h *hub) Listen(_ context.Context, cfg transport.Config) (transport.Endpoint, error) {
	// A random address cannot be mistaken for one of another process's hub.
	e := &endpoint{hub: h, addr: rand.Text(), ranks: cfg.Ranks, dialed: make(chan transport.Link), closed: make(chan struct{})}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endpoints[e.addr] = e
	return e, nil
}

type endpoint struct {
	hub    *hub
	addr   string
	ranks  int
	dialed chan transport.Link
	closed chan struct{}
}

func (e *endpoint) Addr() string { return e.addr }

func (e *endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	e.hub.mu.Lock()
	target := e.hub.endpoints[addr]
	e.hub.mu.Unlock()
	if target != nil {
		near, far := heaplink.Pair(e.ranks)
		select {
		case target.dialed <- far:
			return near, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-target.closed:
		}
	}
	return nil, fmt.Errorf("endpoint %s is closed, or belongs to another inproc transport", addr)
}

func (e *endpoint) Accept() (transport.Link, error) {
	select {
	case l := <-e.dialed:
		return l, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *endpoint) Close() error {
	e.hub.mu.Lock()
	defer e.hub.mu.Unlock()
	if e.hub.endpoints[e.addr] != nil {
		delete(e.hub.endpoints, e.addr)
		close(e.closed)
	}
	return nil
}
