package mux

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/internal/net/tunnel"
	"github.com/tutti/tutti/transport"
)

const (
	// window keeps a link of 10 Gbit/s full over a round trip of 3 ms.
	window = 4 << 20
	// maxIdle ends a connection that no link uses, as when two ranks have dialed each other at once.
	maxIdle = time.Second
)

// An endpoint is the net.Listener of one rank's streams. It owns the tunnels to its peers.
type endpoint struct {
	address   address
	key       secure.Key
	port      sharedPort
	relay     transport.Relay // may be nil
	awaitPeer time.Duration
	gate      secure.Gate
	accepted  chan net.Conn // direct streams, and relayed connections

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	tunnels map[*tunnel.Tunnel]token // to the token of the endpoint at the other end
	changed chan struct{}            // closed when a tunnel is added
	silent  map[string]bool          // the addresses at which connecting has timed out
}

func listen(ctx context.Context, cfg transport.Config, awaitPeer time.Duration) (_ *endpoint, err error) {
	e := &endpoint{
		address: address{rank: cfg.Rank}, key: secure.Key{Secret: cfg.Key, TLS: secure.Never}, awaitPeer: awaitPeer,
		accepted: make(chan net.Conn), tunnels: map[*tunnel.Tunnel]token{}, changed: make(chan struct{}), silent: map[string]bool{},
	}
	rand.Read(e.address.token[:])
	if e.port, err = openSharedPort(ctx, netip.AddrPortFrom(cfg.Host, cfg.Port), cfg.Key, e.address.token); err != nil {
		return nil, err
	}
	e.address.hostPort = e.port.Addr().String()
	e.life, e.end = context.WithCancel(context.Background())
	e.workers.Go(func() { serve(e, e.port.AcceptTCP, e.route) })
	if e.port.owner != nil {
		e.workers.Go(func() { serve(e, e.port.owner.AcceptUnix, e.port.sendListener) })
	}
	if e.port.handoff != nil {
		e.workers.Go(func() { serve(e, e.port.handoff.AcceptUnix, e.takeOver) })
	}
	if cfg.OpenRelay != nil {
		relay, err := cfg.OpenRelay(ctx)
		if err != nil {
			return nil, errors.Join(err, e.Close())
		}
		e.relay = relay
		e.workers.Go(func() { queueAll(e, relay.Accept) })
	}
	return e, nil
}

func (e *endpoint) Addr() net.Addr { return e.address }

func (e *endpoint) Accept() (net.Conn, error) {
	select {
	case conn := <-e.accepted:
		if stream, direct := conn.(*tunnel.Stream); direct {
			_ = stream.Welcome() // if it is broken, the first read says so
		}
		return conn, nil
	case <-e.life.Done():
		return nil, net.ErrClosed
	}
}

func (e *endpoint) Close() error {
	e.mu.Lock()
	e.end()
	for t := range e.tunnels {
		defer t.Release()
	}
	e.mu.Unlock()
	e.port.close()
	if e.relay != nil {
		_ = e.relay.Close() // nothing is lost with a listener
	}
	e.workers.Wait()
	return nil
}

// add starts a tunnel on an authenticated connection to peer.
func (e *endpoint) add(conn net.Conn, peer token, dialed bool) {
	t := tunnel.New(conn, tunnel.Options{Dialed: dialed, Window: window, MaxIdle: maxIdle})
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		t.Close()
		return
	}
	e.tunnels[t] = peer
	close(e.changed)
	e.changed = make(chan struct{})
	go func() { // it ends with the tunnel, which may outlive the endpoint
		queueAll(e, t.Accept)
		e.forget(t)
	}()
}

func (e *endpoint) forget(t *tunnel.Tunnel) {
	e.mu.Lock()
	delete(e.tunnels, t)
	e.mu.Unlock()
	t.Release()
}

// queueAll passes connections on to Accept until accept fails.
func queueAll[C net.Conn](e *endpoint, accept func() (C, error)) {
	for conn, err := accept(); err == nil; conn, err = accept() {
		select {
		case e.accepted <- conn:
		case <-e.life.Done():
			_ = conn.Close()
		}
	}
}
