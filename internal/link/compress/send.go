package compress

import (
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/transport"
)

// maxHead is the longest head that is copied behind a frame's header, to go out in one write with the body.
const maxHead = 128

// sending is the state of a link's output.
type sending struct {
	policy    policy
	runToSend int    // bytes that the open run has yet to carry
	runHeader []byte // what the inner link has not taken of that run's header, at the start of joined
	joined    [2*headerSize + maxHead]byte
	writeErr  error
}

func (l *compressedLink) Write(head, body []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	if len(head) <= maxHead {
		n := l.send(head, body)
		return n, l.writeErr
	}
	n := l.send(nil, head)
	if n == len(head) {
		n += l.send(nil, body)
	}
	return n, l.writeErr
}

// send writes frames until the inner link is full, and returns how many of the caller's bytes it took.
func (l *compressedLink) send(head, body []byte) (taken int) {
	for full := false; len(head)+len(body) > 0 && !full && len(l.unsent) == 0 && l.writeErr == nil; {
		var n int
		if l.runToSend == 0 {
			n = l.sendBlock(head, body)
		}
		if n == 0 {
			n, full = l.sendRun(head, body)
		}
		fromHead := min(n, len(head))
		head, body, taken = head[fromHead:], body[n-fromHead:], taken+n
	}
	return taken
}

// sendBlock takes head and one block of body if that is worth compressing, and otherwise nothing.
func (l *compressedLink) sendBlock(head, body []byte) (taken int) {
	block := firstBlock(body)
	if !l.policy.wants(block) {
		return 0
	}
	c := coders.Get().(*coder)
	defer coders.Put(c)
	packed := l.policy.pack(c, block)
	if packed == nil {
		return 0
	}
	front := l.joined[:0]
	if len(head) > 0 {
		front = append(appendHeader(front, frameRun, len(head)), head...)
	}
	l.deliver(appendHeader(front, frameBlock, len(packed)), packed)
	return len(head) + len(block)
}

// sendRun passes bytes through, in the open run or else a new one.
func (l *compressedLink) sendRun(head, body []byte) (taken int, full bool) {
	if l.runToSend == 0 {
		l.runToSend = len(head) + l.policy.pass(body)
		l.runHeader = appendHeader(l.joined[:0], frameRun, l.runToSend)
	}
	head = head[:min(len(head), l.runToSend)]
	body = body[:min(len(body), l.runToSend-len(head))]
	var n int
	n, l.writeErr = l.inner.Write(append(l.runHeader, head...), body)
	ofHeader := min(n, len(l.runHeader))
	l.runHeader = append(l.joined[:0], l.runHeader[ofHeader:]...)
	taken = n - ofHeader
	l.runToSend -= taken
	return taken, taken < len(head)+len(body)
}

const minRetry, maxRetry = time.Millisecond, 16 * time.Millisecond

// A backlog is the part of one block that the inner link has not yet taken. Every call on the link tries to write it, and
// so does a timer, in case the caller makes no more calls. A goroutine could not watch the inner link instead: it would
// replace the caller's waiter, invalidate bytes lent by Peek, and spin on unread input.
type backlog struct {
	unsent []byte // in stored
	stored buffer
	writer *transport.Waiter // to wake when the backlog is empty

	timer   *time.Timer
	pause   time.Duration // the timer's delay, or 0 if it is not set
	closing bool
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
	if l.timer == nil {
		l.timer = time.AfterFunc(pause, l.retry)
	} else {
		l.timer.Reset(pause)
	}
}

func (l *compressedLink) retry() {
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

// stopRetrying leaves the link to the caller alone: a timer that has already fired will do nothing.
func (l *compressedLink) stopRetrying() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
	if l.timer != nil {
		l.timer.Stop()
	}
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
