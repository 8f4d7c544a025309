package bootstrap

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/trunk"
)

// relayWindow bounds what the service holds for each direction of a relayed connection.
const relayWindow = 1 << 20

// A Relay connects a rank with others of its job through the service. All its connections share one of their own to
// the service, and end if that is closed. Its methods are safe for concurrent use.
type Relay struct {
	trunk    *trunk.Trunk
	accepted chan *trunk.Stream
	closed   context.Context
	close    context.CancelFunc
}

// OpenRelay makes rank reachable through the service of id. Call it before that rank joins.
// The context governs only the opening.
func OpenRelay(ctx context.Context, id ID, rank int) (*Relay, error) {
	if err := checkRank(rank, MaxRanks); err != nil {
		return nil, fmt.Errorf("bootstrap: %w", err)
	}
	c, err := connect(ctx, id, message{kind: kindRelay, rank: rank})
	if err != nil {
		return nil, err
	}
	r := &Relay{trunk: trunk.New(c, trunk.Options{Dialed: true, Window: relayWindow}), accepted: make(chan *trunk.Stream)}
	r.closed, r.close = context.WithCancel(context.Background())
	go r.accept()
	return r, nil
}

func (r *Relay) accept() {
	for {
		stream, err := r.trunk.Accept()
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
	stream, err := r.trunk.Call(ctx, binary.BigEndian.AppendUint32(nil, uint32(rank)))
	switch {
	case err == nil:
		return stream, nil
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
		return stream, nil
	case <-r.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close stops accepting. Connections already made stay open. The error is always nil.
func (r *Relay) Close() error {
	r.close()
	r.trunk.Release()
	return nil
}

// relay serves the connection of one rank's Relay until it ends.
func (s *Service) relay(j *job, rank int, conn net.Conn) error {
	// The rank may join, and be dialed, as soon as it is welcome, so the lock is held until its trunk can be found.
	s.mu.Lock()
	_, err := conn.Write([]byte{welcome}) // the socket's buffer is empty
	t := trunk.New(conn, trunk.Options{Window: relayWindow})
	if !j.formed { // or else the rank is of a later job with the same shared ID, and will be refused
		j.relays[rank] = t
	}
	s.mu.Unlock()
	for err == nil {
		var from *trunk.Stream
		if from, err = t.Accept(); err == nil {
			s.running.Go(func() { s.putThrough(j, from) })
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

func (s *Service) putThrough(j *job, from *trunk.Stream) {
	defer func() { _ = from.Close() }()
	to, err := s.callee(j, from)
	if err != nil {
		return
	}
	defer func() { _ = to.Close() }()
	var back sync.WaitGroup
	back.Go(func() { forward(from, to) })
	forward(to, from)
	back.Wait()
}

func (s *Service) callee(j *job, from io.Reader) (*trunk.Stream, error) {
	var rank uint32
	if err := binary.Read(from, binary.BigEndian, &rank); err != nil {
		return nil, err
	}
	s.mu.Lock()
	t := j.relays[int(rank)]
	s.mu.Unlock()
	if t == nil {
		return nil, errors.New("the rank has no relay")
	}
	return t.Open()
}

// forward copies one direction to its end. If the receiver is gone, what it sent must still arrive the other way.
func forward(to, from *trunk.Stream) {
	if _, err := io.Copy(to, from); err != nil {
		_, _ = io.Copy(io.Discard, from)
	}
	_ = to.CloseWrite()
}
