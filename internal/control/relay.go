package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// relayWindow bounds what the service holds for each direction of a relayed connection.
const relayWindow = 1 << 20

// A Relay connects a rank with others of its job through the service. Its connections are streams of one tunnel to
// the service, and end if that is closed. Its methods are safe for concurrent use.
type Relay struct {
	tunnel   *tunnel.Tunnel
	accepted chan *tunnel.Stream
	closed   context.Context
	close    context.CancelFunc
}

// OpenRelay makes rank reachable through the service of id. Call it before that rank joins.
// The context governs only the opening.
func OpenRelay(ctx context.Context, id ID, rank int) (*Relay, error) {
	if err := checkRank(rank, MaxRanks); err != nil {
		return nil, fmt.Errorf("bootstrap: %w", err)
	}
	c, err := connect(ctx, id, message{Kind: kindRelay, Rank: rank})
	if err != nil {
		return nil, err
	}
	r := &Relay{tunnel: tunnel.New(c, tunnel.Options{Dialed: true, Window: relayWindow}), accepted: make(chan *tunnel.Stream)}
	r.closed, r.close = context.WithCancel(context.Background())
	go r.accept()
	return r, nil
}

func (r *Relay) accept() {
	for {
		stream, err := r.tunnel.Accept()
		if err != nil {
			return
		}
		select {
		case r.accepted <- stream:
		case <-r.closed.Done():
			_ = stream.Close()
		}
	}
}

// Dial returns a connection to another rank, once that has accepted it.
func (r *Relay) Dial(ctx context.Context, rank int) (net.Conn, error) {
	stream, err := r.tunnel.Call(ctx, message{Kind: kindRelay, Rank: rank}.frame())
	switch {
	case err == nil:
		return relayed{stream, r.tunnel}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("bootstrap: the service cannot relay to rank %d: one of the two is gone", rank)
}

// Accept waits for a connection from another rank. After Close it returns net.ErrClosed.
func (r *Relay) Accept() (net.Conn, error) {
	select {
	case stream := <-r.accepted:
		_ = stream.Welcome() // if it is broken, the first read says so
		return relayed{stream, r.tunnel}, nil
	case <-r.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close stops accepting. Connections already made stay open. The error is always nil.
func (r *Relay) Close() error {
	r.close()
	r.tunnel.Release()
	return nil
}

// A relayed connection has a read error of its own for when the service, and not the peer, has gone.
type relayed struct {
	*tunnel.Stream
	tunnel *tunnel.Tunnel
}

func (c relayed) Read(p []byte) (int, error) {
	n, err := c.Stream.Read(p)
	if err != nil && c.tunnel.Closed() {
		err = errors.New("the bootstrap service, which relayed their link, is gone")
	}
	return n, err
}

// serveRelay serves the connection of one rank's Relay until it ends.
func (s *Service) serveRelay(j *job, rank int, conn net.Conn) error {
	// The rank may join, and be dialed, as soon as it is welcome, so the lock is held until its tunnel is registered.
	s.mu.Lock()
	_, err := conn.Write(message{Kind: kindWelcome}.frame()) // it cannot block: the socket's buffer is empty
	t := tunnel.New(conn, tunnel.Options{Window: relayWindow})
	if !j.formed { // or else the rank is of a later job with the same shared ID, and will be refused
		j.relays[rank] = t
	}
	s.mu.Unlock()
	for err == nil {
		var from *tunnel.Stream
		if from, err = t.Accept(); err == nil {
			s.running.Go(func() { s.forwardStream(j, from) })
		}
	}
	t.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.relays[rank] == t {
		delete(j.relays, rank)
	}
	return nil
}

// forwardStream connects a stream that a rank has opened to the rank that it asks for.
func (s *Service) forwardStream(j *job, from *tunnel.Stream) {
	defer func() { _ = from.Close() }()
	request, err := readMessage(from, maxFrame)
	s.mu.Lock()
	callee := j.relays[request.Rank]
	s.mu.Unlock()
	if err != nil || callee == nil {
		return
	}
	to, err := callee.Open()
	if err != nil {
		return
	}
	defer func() { _ = to.Close() }()
	var back sync.WaitGroup
	back.Go(func() { forward(from, to) })
	forward(to, from)
	back.Wait()
}

// forward copies one direction to its end. If the receiver is gone, what it sent must still arrive the other way.
func forward(to, from *tunnel.Stream) {
	if _, err := io.Copy(to, from); err != nil {
		_, _ = io.Copy(io.Discard, from)
	}
	_ = to.CloseWrite()
}
