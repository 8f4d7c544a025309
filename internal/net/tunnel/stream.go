package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/net/secure"
)

// A Stream is a yamux stream that closes as a TCP connection does. yamux's own Close ends only the output, and may block.
type Stream struct {
	net.Conn
	tunnel          *Tunnel
	closeWrite, end sync.Once
}

func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = opError("read", err)
	}
	return n, err
}

func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		err = opError("write", err)
	}
	return n, err
}

// opError keeps yamux's error types out of the API.
func opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "mux", Err: errors.New(err.Error())}
}

// CloseWrite ends the output.
func (s *Stream) CloseWrite() error {
	s.closeWrite.Do(func() { go func() { _ = s.Conn.Close() }() })
	return nil
}

// Close ends the output, and interrupts reading and writing.
func (s *Stream) Close() error {
	s.end.Do(func() {
		_ = s.SetDeadline(time.Now())
		_ = s.CloseWrite()
		s.tunnel.addStreams(-1)
	})
	return nil
}

// NetConn returns the socket, so that a closing link can ask how much of its output is unacknowledged.
func (s *Stream) NetConn() net.Conn { return s.tunnel.conn }

// Welcome tells the end that opened the stream that it has been accepted.
func (s *Stream) Welcome() error {
	_, err := s.Write([]byte{0})
	return err
}

// Call opens a stream, sends request, and waits for the other end's Welcome.
func (t *Tunnel) Call(ctx context.Context, request []byte) (*Stream, error) {
	type outcome struct {
		*Stream
		err error
	}
	done := make(chan outcome)
	go func() { // even opening a stream blocks if the other end is stopped
		s, err := t.call(ctx, request)
		select {
		case done <- outcome{s, err}:
		case <-ctx.Done():
			if err == nil {
				_ = s.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.Stream, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *Tunnel) call(ctx context.Context, request []byte) (*Stream, error) {
	s, err := t.Open()
	if err != nil {
		return nil, err
	}
	return secure.During(ctx, s, func() (_ *Stream, err error) {
		if _, err = s.Write(request); err == nil {
			_, err = io.ReadFull(s, []byte{0})
		}
		return s, err
	})
}
