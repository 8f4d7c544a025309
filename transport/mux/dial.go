package mux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/internal/net/tunnel"
)

const (
	// connectWithin bounds a connection attempt, after which the relay is used. It allows for one lost packet.
	connectWithin = 2500 * time.Millisecond
	// awaitPeer is how long a rank that cannot connect waits for the peer to connect, since most links are wanted at both ends.
	awaitPeer = 250 * time.Millisecond
	// answerWithin is how long to wait for a listener that accepts and then says nothing, before the relay is used.
	answerWithin = 5 * time.Second
	// streamTries allows for an idle tunnel that closes just as a stream is opened on it.
	streamTries = 4
)

var errNoAnswer = errors.New("no answer")

func (e *endpoint) dial(ctx context.Context, text string) (net.Conn, error) {
	peer, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	conn, err := e.dialDirect(ctx, peer, e.relay != nil)
	if err == nil || e.relay == nil || ctx.Err() != nil || secure.OutOfDescriptors(err) {
		return conn, err
	}
	conn, relayErr := e.relay.Dial(ctx, peer.rank)
	switch {
	case relayErr == nil:
		return conn, nil
	case errors.Is(err, errNoAnswer):
		return e.dialDirect(ctx, peer, false)
	}
	// The first error is not wrapped, or the caller would see a hang-up and redial, which connect has done already.
	return nil, fmt.Errorf("%s; %w", err.Error(), relayErr)
}

// dialDirect opens a stream without the relay. If there is no relay to fall back on, it waits for a slow peer.
func (e *endpoint) dialDirect(ctx context.Context, peer address, hasRelay bool) (_ net.Conn, err error) {
	for range streamTries {
		var t *tunnel.Tunnel
		if t, err = e.tunnelTo(ctx, peer, hasRelay); err != nil {
			return nil, err
		}
		var stream *tunnel.Stream
		if stream, err = t.Call(ctx, nil); err == nil {
			return stream, nil
		}
		if ctx.Err() != nil {
			break
		}
		e.forget(t)
	}
	return nil, err
}

// tunnelTo returns the first tunnel to peer that either end makes.
func (e *endpoint) tunnelTo(ctx context.Context, peer address, hasRelay bool) (*tunnel.Tunnel, error) {
	t, changed := e.find(peer.token)
	if t != nil {
		return t, nil
	}
	failed := make(chan error, 1)
	if !e.start(func() { failed <- e.connect(peer) }) {
		return nil, net.ErrClosed
	}
	failure := fmt.Errorf("%w from %s", errNoAnswer, peer.hostPort)
	var giveUp <-chan time.Time
	if hasRelay {
		giveUp = time.After(answerWithin)
	}
	for t == nil {
		select {
		case <-changed:
		case err := <-failed:
			failure, giveUp = cmp.Or(err, failure), time.After(e.awaitPeer)
		case <-giveUp:
			return nil, failure
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		t, changed = e.find(peer.token)
	}
	return t, nil
}

// find returns a tunnel to peer if there is one, and a channel that is closed when a tunnel is added.
func (e *endpoint) find(peer token) (*tunnel.Tunnel, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for t, other := range e.tunnels {
		if other == peer {
			return t, e.changed
		}
	}
	return nil, e.changed
}

// start runs work in the background, unless the endpoint is closed.
func (e *endpoint) start(work func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() == nil {
		e.workers.Go(work)
	}
	return e.life.Err() == nil
}

// connect makes a tunnel to peer. It continues even if the peer's own connection arrives first,
// because the peer may have started to use this one.
func (e *endpoint) connect(peer address) error {
	secured, err := secure.Redial(e.life, func() (net.Conn, error) {
		conn, err := e.dialPort(peer.hostPort)
		if err != nil {
			return nil, err
		}
		return secure.During(e.life, conn, func() (net.Conn, error) {
			if _, err := conn.Write(peer.token[:]); err != nil {
				return nil, err
			}
			return secure.Client(conn, e.key, e.address.token[:])
		})
	})
	if err == nil {
		e.add(secured, peer.token, true)
	}
	return err
}

// dialPort connects to a shared port. One that has timed out before gets less time, so that the full wait is not
// repeated for each rank behind it.
func (e *endpoint) dialPort(hostPort string) (net.Conn, error) {
	dialer := sys.Dialer()
	dialer.Timeout = connectWithin
	e.mu.Lock()
	if e.silent[hostPort] {
		dialer.Timeout = awaitPeer
	}
	e.mu.Unlock()
	conn, err := dialer.DialContext(e.life, "tcp", hostPort)
	timeout, ok := errors.AsType[net.Error](err)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.silent[hostPort] = ok && timeout.Timeout()
	return conn, err
}
