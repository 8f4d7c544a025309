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

// A Stream closes as a TCP connection does. Those of yamux only ever close their output, and may wait to do so.
type Stream struct {
	net.Conn
	trunk           *Trunk
	closeWrite, end sync.Once
}

func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = broken("read", err)
	}
	return n, err
}

func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		err = broken("write", err)
	}
	return n, err
}

// broken keeps yamux's errors out of the API.
func broken(op string, err error) error {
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
		s.trunk.count(-1)
	})
	return nil
}

// NetConn lets a link that is closing ask the socket what has arrived.
func (s *Stream) NetConn() net.Conn { return s.trunk.conn }

// Welcome tells the end that opened the stream that somebody has taken it.
func (s *Stream) Welcome() error {
	_, err := s.Write([]byte{0})
	return err
}

// Call opens a stream, sends request, and waits for the other end's Welcome.
func (t *Trunk) Call(ctx context.Context, request []byte) (*Stream, error) {
	type outcome struct {
		*Stream
		err error
	}
	done := make(chan outcome)
	go func() { // since even opening waits if the other end is stopped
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

func (t *Trunk) call(ctx context.Context, request []byte) (*Stream, error) {
	s, err := t.Open()
	if err != nil {
		return nil, err
	}
	err = secure.During(ctx, s, func() (err error) {
		if _, err = s.Write(request); err == nil {
			_, err = io.ReadFull(s, []byte{0})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}
