// Package linkio uses a link outside the engine: as an ordinary blocking stream, or beneath a layer that encodes what it carries.
package linkio

import (
	"bytes"
	"context"
	"io"

	"github.com/tutti/tutti/transport"
)

// A Stream is an io.ReadWriter on a link. Its calls wait until its context ends.
type Stream struct {
	ctx    context.Context
	link   transport.Link
	waiter *transport.Waiter
}

// New returns a stream on link, which the caller must release.
func New(ctx context.Context, link transport.Link) *Stream {
	return &Stream{ctx: ctx, link: link, waiter: transport.NewWaiter()}
}

// Release frees the stream, and leaves the link open.
func (s *Stream) Release() { s.waiter.Close() }

func (s *Stream) Read(p []byte) (int, error) {
	for {
		if n, err := s.link.Read(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		if err := s.wait(false); err != nil {
			return 0, err
		}
	}
}

func (s *Stream) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		if n, err = s.link.Write(nil, p[written:]); n == 0 && err == nil {
			err = s.wait(true)
		}
		written += n
	}
	return written, err
}

func (s *Stream) wait(write bool) error {
	s.link.Watch(s.waiter, write)
	s.waiter.Wait(s.ctx)
	return s.ctx.Err()
}

// Drop closes a link without waiting for what was written to arrive.
func Drop(link transport.Link) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = link.Close(ctx) // the only possible error is that some bytes did not arrive
}

const chunkBytes = 4 << 10

// Splice copies both ways between a link and a connection until either of them or ctx ends, and then closes both.
// Bytes that one side sent before it ended are passed on. Only the calling goroutine uses the link.
func Splice(ctx context.Context, link transport.Link, conn io.ReadWriteCloser) {
	waiter := transport.NewWaiter()
	defer waiter.Close()
	defer func() { _ = link.Close(ctx) }() // the other end notices if bytes are missing
	chunks := make(chan []byte, 1)
	go readChunks(conn, chunks, waiter)
	defer func() {
		_ = conn.Close()
		for range chunks { //nolint:revive // It waits until the reader has ended.
		}
	}()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var unsent []byte
	for open := true; open && ctx.Err() == nil; {
		if len(unsent) == 0 {
			select {
			case unsent, open = <-chunks:
			default:
			}
		}
		sent := write(link, unsent)
		unsent = unsent[sent:]
		switch received, err := link.Peek(chunkBytes); {
		case len(received) > 0:
			_, _ = conn.Write(received) // readChunks notices a broken connection
			link.Discard(len(received))
		case err != nil:
			return
		case sent == 0 && open:
			link.Watch(waiter, len(unsent) > 0)
			waiter.Wait(ctx)
		}
	}
}

// write drops data if the link fails, because what the peer wrote before it closed must still be read.
func write(link transport.Link, data []byte) int {
	if len(data) > 0 {
		if n, err := link.Write(nil, data); err == nil {
			return n
		}
	}
	return len(data)
}

func readChunks(r io.Reader, chunks chan<- []byte, waiter *transport.Waiter) {
	defer waiter.Wake()
	defer close(chunks)
	buf := make([]byte, chunkBytes)
	for {
		n, err := r.Read(buf)
		if n > 0 {
			chunks <- bytes.Clone(buf[:n])
			waiter.Wake()
		}
		if err != nil {
			return
		}
	}
}
