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
func New() transport.Transport {
	return &hub{endpoints: map[string]*endpoint{}}
}

type hub struct {
	mu        sync.Mutex
	endpoints map[string]*endpoint
}

func (*hub) Name() string { return "inproc" }

func (h *hub) Listen(_ context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Declare(transport.Traits{SharedMemory: true, NoDescriptors: true})
	// A random address cannot be mistaken for one of another process's hub.
	e := &endpoint{hub: h, addr: rand.Text(), ranks: cfg.Size, Listener: heaplink.NewListener()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endpoints[e.addr] = e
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
	e.hub.mu.Lock()
	target := e.hub.endpoints[addr]
	e.hub.mu.Unlock()
	if target != nil {
		near, far := heaplink.Pair(e.ranks)
		switch err := target.Hand(ctx, far); {
		case err == nil:
			return near, nil
		case !errors.Is(err, net.ErrClosed):
			return nil, err
		}
	}
	return nil, fmt.Errorf("endpoint %s is closed, or belongs to another inproc transport", addr)
}

func (e *endpoint) Close() error {
	e.hub.mu.Lock()
	defer e.hub.mu.Unlock()
	delete(e.hub.endpoints, e.addr)
	return e.Listener.Close()
}
