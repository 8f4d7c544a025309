package control

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// relay serves the connection of one rank's Relay until it ends.
func (s *Service) relay(j *job, rank int, conn net.Conn) error {
	// The rank may join, and be dialed, as soon as it is welcome, so the lock is held until its trunk can be found.
	s.mu.Lock()
	_, err := conn.Write([]byte{Welcome}) // the socket's buffer is empty
	t := tunnel.New(conn, tunnel.Options{Window: RelayWindow})
	if !j.formed { // or else the rank is of a later job with the same shared ID, and will be refused
		j.relays[rank] = t
	}
	s.mu.Unlock()
	for err == nil {
		var from *tunnel.Stream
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

func (s *Service) putThrough(j *job, from *tunnel.Stream) {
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

func (s *Service) callee(j *job, from io.Reader) (*tunnel.Stream, error) {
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
func forward(to, from *tunnel.Stream) {
	if _, err := io.Copy(to, from); err != nil {
		_, _ = io.Copy(io.Discard, from)
	}
	_ = to.CloseWrite()
}
