// Package linkio uses a link outside the engine, as an ordinary blocking stream.
package linkio

import (
	"context"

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
