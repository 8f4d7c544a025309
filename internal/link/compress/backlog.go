package compress

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tutti/tutti/transport"
)

const minRetry, maxRetry = time.Millisecond, 16 * time.Millisecond

// A backlog is the part of one block that the inner link has not yet taken. Every call on the link tries to write it, and
// so does a timer, in case the caller makes no more calls. A goroutine could not watch the inner link instead: it would
// replace the caller's waiter, invalidate bytes lent by Peek, and spin on unread input.
type backlog struct {
	unsent []byte // in stored
	stored buffer
	writer *transport.Waiter // to wake when the backlog is empty

	timer    *time.Timer
	pause    time.Duration  // the timer's delay, or 0 if it is not set
	retrying sync.WaitGroup // counts the timer while it is set or running
	closing  bool
}

// deliver writes front and rest, and keeps what does not fit.
func (l *compressedLink) deliver(front, rest []byte) {
	var n int
	if n, l.writeErr = l.inner.Write(front, rest); l.writeErr != nil || n == len(front)+len(rest) {
		return
	}
	ofFront := min(n, len(front))
	room := l.stored.reserve(len(front) + len(rest) - n)
	l.unsent = append(append(room[:0], front[ofFront:]...), rest[n-ofFront:]...)
	if l.pause == 0 {
		l.retryAfter(minRetry)
	}
}

// flush offers the backlog to the inner link, and reports whether that took any.
func (l *compressedLink) flush() (moved bool) {
	if len(l.unsent) == 0 {
		return false
	}
	var n int
	n, l.writeErr = l.inner.Write(nil, l.unsent)
	l.unsent = l.unsent[n:]
	if len(l.unsent) == 0 || l.writeErr != nil {
		l.unsent = nil
		l.stored.release()
		if l.writer != nil {
			l.writer.Wake()
			l.writer = nil
		}
	}
	return n > 0
}

func (l *compressedLink) retryAfter(pause time.Duration) {
	l.pause = pause
	l.retrying.Add(1)
	if l.timer == nil {
		l.timer = time.AfterFunc(pause, l.retry)
	} else {
		l.timer.Reset(pause)
	}
}

func (l *compressedLink) retry() {
	defer l.retrying.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return
	}
	switch moved := l.flush(); {
	case len(l.unsent) == 0:
		l.pause = 0
	case moved:
		l.retryAfter(minRetry)
	default:
		l.retryAfter(min(2*l.pause, maxRetry))
	}
}

// stopRetrying stops the timer and waits for it, so that only the caller uses the link from then on.
func (l *compressedLink) stopRetrying() {
	l.mu.Lock()
	l.closing = true
	if l.timer != nil && l.timer.Stop() {
		l.retrying.Done()
	}
	l.mu.Unlock()
	l.retrying.Wait()
}

// drain waits until the inner link has taken the backlog, the peer has gone or ctx ends.
func (l *compressedLink) drain(ctx context.Context) error {
	w := transport.NewWaiter()
	defer w.Close()
	for l.flush(); len(l.unsent) > 0; l.flush() {
		// Input is dropped, or it would end every wait, and two ends that close at once would wait for each other.
		input, err := l.inner.Peek(maxBlock)
		switch {
		case len(input) == 0 && err != nil:
			return nil // the peer has closed, and wants nothing more
		case ctx.Err() != nil:
			return fmt.Errorf("%d compressed bytes were not sent: %w", len(l.unsent), ctx.Err())
		case len(input) > 0:
			l.inner.Discard(len(input))
		default:
			l.inner.Watch(w, true)
			w.Wait(ctx)
		}
	}
	return nil
}
