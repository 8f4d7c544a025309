package linkio

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tutti/tutti/transport"
)

const minRetry, maxRetry = time.Millisecond, 16 * time.Millisecond

// A Holder is a link that may hold written bytes in this process, where they would be lost if that exited.
type Holder interface {
	// Unsent reports whether it does. If so, a waiter that watches the link is woken when some have gone.
	Unsent() bool
}

// A Backlog is a link that takes a write whole or not at all, for a layer that cannot take back what it has encoded.
//
// It keeps the part of one write that the inner link has not yet taken. Every call tries to write that, and so does a timer,
// in case the caller makes no more calls. A goroutine could not watch the inner link instead: it would replace the caller's
// waiter, invalidate bytes lent by Peek, and spin on unread input.
type Backlog struct {
	mu     sync.Mutex // excludes the timer during the caller's calls
	inner  transport.Link
	unsent []byte // in stored
	stored Buffer
	err    error             // of writing
	writer *transport.Waiter // to wake when nothing is unsent

	timer   *time.Timer
	pause   time.Duration // the timer's delay, or 0 if it is not set
	closing bool
}

// NewBacklog returns a backlog that owns link.
func NewBacklog(link transport.Link) *Backlog { return &Backlog{inner: link} }

// Ready reports whether the next Write will take its bytes, unless it fails.
func (b *Backlog) Ready() (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ready(), b.err
}

func (b *Backlog) ready() bool {
	b.flush()
	return len(b.unsent) == 0 && b.err == nil
}

// Unsent implements [Holder].
func (b *Backlog) Unsent() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ready() {
		return b.err == nil
	}
	inner, holds := b.inner.(Holder)
	return holds && inner.Unsent()
}

// Write takes all of head and body, or nothing if an earlier write is unfinished.
func (b *Backlog) Write(head, body []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ready() {
		return 0, b.err
	}
	var n int
	if n, b.err = b.inner.Write(head, body); b.err != nil {
		return 0, b.err
	}
	if rest := len(head) + len(body) - n; rest > 0 {
		ofHead := min(n, len(head))
		b.unsent = append(append(b.stored.Reserve(rest)[:0], head[ofHead:]...), body[n-ofHead:]...)
		if b.pause == 0 {
			b.retryAfter(minRetry)
		}
	}
	return len(head) + len(body), nil
}

// WriteSome takes only what the inner link does, and so copies nothing.
func (b *Backlog) WriteSome(head, body []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ready() {
		n, b.err = b.inner.Write(head, body)
	}
	return n, b.err
}

// Peek implements [transport.Link].
func (b *Backlog) Peek(want int) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	return b.inner.Peek(want)
}

// Discard implements [transport.Link].
func (b *Backlog) Discard(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inner.Discard(n)
}

// Read implements [transport.Link].
func (b *Backlog) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
	return b.inner.Read(p)
}

// Watch implements [transport.Link]. It waits for room in the inner link, although Write would take bytes without.
func (b *Backlog) Watch(w *transport.Waiter, write bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writer = nil
	b.flush()
	b.writer = w
	b.inner.Watch(w, write || len(b.unsent) > 0)
}

// Pumped implements [transport.Link].
func (b *Backlog) Pumped() bool { return b.inner.Pumped() }

// Close implements [transport.Link].
func (b *Backlog) Close(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closing = true
	if b.timer != nil {
		b.timer.Stop()
	}
	err := Linger(ctx, b.inner, func() bool { return b.ready() || b.err != nil })
	if err != nil {
		err = fmt.Errorf("%d written bytes were not sent: %w", len(b.unsent), err)
	}
	b.stored.Release()
	return errors.Join(err, b.inner.Close(ctx))
}

// flush offers what is unsent to the inner link, and reports whether that took any.
func (b *Backlog) flush() (moved bool) {
	if len(b.unsent) == 0 {
		return false
	}
	var n int
	n, b.err = b.inner.Write(nil, b.unsent)
	b.unsent = b.unsent[n:]
	if len(b.unsent) == 0 || b.err != nil {
		b.unsent = nil
		b.stored.Release()
		if b.writer != nil {
			b.writer.Wake()
			b.writer = nil
		}
	}
	return n > 0
}

func (b *Backlog) retryAfter(pause time.Duration) {
	b.pause = pause
	if b.timer == nil {
		b.timer = time.AfterFunc(pause, b.retry)
	} else {
		b.timer.Reset(pause)
	}
}

func (b *Backlog) retry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closing {
		return
	}
	switch moved := b.flush(); {
	case len(b.unsent) == 0:
		b.pause = 0
	case moved:
		b.retryAfter(minRetry)
	default:
		b.retryAfter(min(2*b.pause, maxRetry))
	}
}

// Linger calls write whenever a link that is closing has room, until that reports true, the peer has gone or ctx ends.
func Linger(ctx context.Context, link transport.Link, write func() (done bool)) error {
	const maxDropped = 64 << 10
	w := transport.NewWaiter()
	defer w.Close()
	for !write() {
		// Input is dropped, or it would end every wait, and two ends that close at once would wait for each other.
		input, err := link.Peek(maxDropped)
		switch {
		case len(input) == 0 && err != nil:
			return nil // the peer has closed, and wants nothing more
		case ctx.Err() != nil:
			return ctx.Err()
		case len(input) > 0:
			link.Discard(len(input))
		default:
			link.Watch(w, true)
			w.Wait(ctx)
		}
	}
	return nil
}
