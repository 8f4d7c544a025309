package control

import (
	"io"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/net/tunnel"
)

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
