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
	// connectWithin is how long a firewall that drops packets delays the relay. It allows for one lost packet.
	connectWithin = 2500 * time.Millisecond
	// awaitPeer is how long a rank that cannot connect waits for the peer to, since most links are wanted at both ends.
	awaitPeer = 250 * time.Millisecond
	// answerWithin is how long something that takes the connection, and says nothing, delays the relay.
	answerWithin = 5 * time.Second
	// callTries allows for connections that go idle, and close, just as they are taken up.
	callTries = 4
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
	// Wrapped, a hang-up would have the caller redial, which has been done.
	return nil, fmt.Errorf("%s; %w", err.Error(), relayErr)
}

// dialDirect waits for a peer that is only slow, unless there is another way to it.
func (e *endpoint) dialDirect(ctx context.Context, peer address, otherWay bool) (_ net.Conn, err error) {
	for range callTries {
		var t *tunnel.Trunk
		if t, err = e.trunkTo(ctx, peer, otherWay); err != nil {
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

// trunkTo returns the first connection with peer that either of the two makes.
func (e *endpoint) trunkTo(ctx context.Context, peer address, otherWay bool) (*tunnel.Trunk, error) {
	t, changed := e.find(peer.token)
	if t != nil {
		return t, nil
	}
	failed := make(chan error, 1)
	if !e.start(func() { failed <- e.connect(peer) }) {
		return nil, net.ErrClosed
	}
	failure := fmt.Errorf("%w from %s", errNoAnswer, peer.door)
	var giveUp <-chan time.Time
	if otherWay {
		giveUp = time.After(answerWithin)
	}
	for t == nil {
		select {
		case <-changed:
		case err := <-failed:
			failure, giveUp = cmp.Or(err, failure), time.After(awaitPeer)
		case <-giveUp:
			return nil, failure
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		t, changed = e.find(peer.token)
	}
	return t, nil
}

// find returns a connection with peer if there is one, and a channel that is closed when there may be another.
func (e *endpoint) find(peer token) (*tunnel.Trunk, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for t, other := range e.trunks {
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

// connect goes on when the peer's own connection has come first, since the peer may have taken up this one by then.
func (e *endpoint) connect(peer address) error {
	secured, err := secure.Redial(e.life, func() (secured net.Conn, err error) {
		conn, err := e.knock(peer.door)
		if err != nil {
			return nil, err
		}
		err = secure.During(e.life, conn, func() error {
			if _, err = conn.Write(peer.token[:]); err == nil {
				secured, err = secure.Client(conn, e.key, e.address.token[:])
			}
			return err
		})
		return secured, err
	})
	if err == nil {
		e.add(secured, peer.token, true)
	}
	return err
}

// knock connects to a door. One that has been silent before gets less time, so that its ranks do not cost the wait each.
func (e *endpoint) knock(door string) (net.Conn, error) {
	dialer := sys.Dialer()
	dialer.Timeout = connectWithin
	e.mu.Lock()
	if e.silent[door] {
		dialer.Timeout = awaitPeer
	}
	e.mu.Unlock()
	conn, err := dialer.DialContext(e.life, "tcp", door)
	timeout, ok := errors.AsType[net.Error](err)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.silent[door] = ok && timeout.Timeout()
	return conn, err
}
