package compress

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tutti/tutti/transport"
)

const minRetry, maxRetry = time.Millisecond, 16 * time.Millisecond

// A backlog is what the inner link has not yet taken of one block. Every call on the link pushes it on, and a timer
// does so for a caller that has gone away. A goroutine could not watch the inner link instead: it would displace the
// caller's waiter, end the life of lent bytes, and spin on unread input.
type backlog struct {
	unsent []byte // in stored
	stored buffer
	writer *transport.Waiter // is waiting for the backlog to clear

	timer    *time.Timer
	pause    time.Duration  // for which the timer is set, or 0 if it is not
	retrying sync.WaitGroup // is held while it is set or running
	closing  bool
}

// deliver writes front and rest, and keeps what does not fit.
func (l *squeezed) deliver(front, rest []byte) {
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
func (l *squeezed) flush() (moved bool) {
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

func (l *squeezed) retryAfter(pause time.Duration) {
	l.pause = pause
	l.retrying.Add(1)
	if l.timer == nil {
		l.timer = time.AfterFunc(pause, l.retry)
	} else {
		l.timer.Reset(pause)
	}
}

func (l *squeezed) retry() {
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

// stopRetrying leaves the link to its caller alone.
func (l *squeezed) stopRetrying() {
	l.mu.Lock()
	l.closing = true
	if l.timer != nil && l.timer.Stop() {
		l.retrying.Done()
	}
	l.mu.Unlock()
	l.retrying.Wait()
}

// drain waits until the inner link has taken the backlog, the peer has gone or ctx ends.
func (l *squeezed) drain(ctx context.Context) error {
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
