package transport

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// connBuffer is the most that a connLink holds in each of its four buffers. They start small and grow with the traffic.
const connBuffer = 256 << 10

// connLink makes a blocking net.Conn nonblocking. Each direction has a goroutine and two buffers that swap roles.
type connLink struct {
	conn     net.Conn
	lent     []byte // the unconsumed part of the buffer that the caller is reading
	sent     chan struct{}
	received chan struct{}

	mu         sync.Mutex
	changed    sync.Cond // wakes the two goroutines
	inbox      []byte    // a filled buffer that the caller has not yet taken
	outbox     []byte
	readErr    error
	writeErr   error
	closing    bool
	waiter     *Waiter
	watchWrite bool
}

func newConnLink(conn net.Conn) *connLink {
	l := &connLink{conn: conn, sent: make(chan struct{}), received: make(chan struct{})}
	l.changed.L = &l.mu
	go l.send()
	go l.receive()
	return l
}

func (l *connLink) Write(head, body []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writeErr != nil {
		return 0, l.writeErr
	}
	before := len(l.outbox)
	for _, part := range [2][]byte{head, body} {
		l.outbox = append(l.outbox, part[:min(len(part), connBuffer-len(l.outbox))]...)
	}
	l.changed.Broadcast()
	return len(l.outbox) - before, nil
}

func (l *connLink) Peek(int) ([]byte, error) {
	if len(l.lent) > 0 {
		return l.lent, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inbox == nil {
		return nil, l.readErr
	}
	l.lent, l.inbox = l.inbox, nil
	l.changed.Broadcast()
	return l.lent, nil
}

func (l *connLink) Discard(n int) { l.lent = l.lent[n:] }

func (l *connLink) Read(p []byte) (int, error) {
	lent, err := l.Peek(len(p))
	n := copy(p, lent)
	l.Discard(n)
	return n, err
}

func (l *connLink) Watch(w *Waiter, write bool) {
	if len(l.lent) > 0 {
		w.Wake()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiter, l.watchWrite = w, write
	l.wakeIfReady()
}

func (*connLink) Pumped() bool { return true }

func (l *connLink) wakeIfReady() {
	readable := l.inbox != nil || l.readErr != nil
	writable := len(l.outbox) < connBuffer || l.writeErr != nil
	if l.waiter != nil && (readable || l.watchWrite && writable) {
		l.waiter.Wake()
		l.waiter = nil
	}
}

func (l *connLink) Close(ctx context.Context) error {
	l.mu.Lock()
	l.closing = true
	l.changed.Broadcast()
	l.mu.Unlock()

	delivered := false
	select {
	case <-l.sent:
		delivered = l.linger(ctx)
	case <-ctx.Done():
	}
	_ = l.conn.Close() // the peer may have reset it already
	// A stream that shares a stuck connection may hold up its goroutines until the others are closed too.
	for _, stopped := range []chan struct{}{l.sent, l.received} {
		select {
		case <-stopped:
		case <-ctx.Done():
		}
	}
	if !delivered {
		return fmt.Errorf("written bytes may be undelivered: %w", ctx.Err())
	}
	return nil
}

// linger waits until the peer closes too or, since it may be stopped, until its host has acknowledged all the output.
// Closing a socket while input is arriving resets it, which discards output that is still in the kernel.
// linger reports false if ctx ends while some output is known to be unacknowledged.
func (l *connLink) linger(ctx context.Context) bool {
	if half, ok := l.conn.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		return true
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		pending, known := unacknowledged(l.conn)
		if known && pending == 0 {
			return true
		}
		select {
		case <-time.After(pause):
		case <-l.received:
			return true
		case <-ctx.Done():
			return !known
		}
	}
}

// send moves the outbox to the connection until the link is closed and the outbox is empty.
func (l *connLink) send() {
	defer close(l.sent)
	var buf []byte
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.writeErr == nil {
		for len(l.outbox) == 0 {
			if l.closing {
				return
			}
			l.changed.Wait()
		}
		buf, l.outbox = l.outbox, buf[:0]
		l.wakeIfReady()
		l.mu.Unlock()
		_, err := l.conn.Write(buf)
		l.mu.Lock()
		l.writeErr = err
	}
	l.wakeIfReady()
}

// receive moves the connection's bytes to the inbox until the connection ends.
func (l *connLink) receive() {
	defer close(l.received)
	var buf, other []byte
	size := 4 << 10
	for {
		if len(buf) < size {
			buf = make([]byte, size)
		}
		n, err := l.conn.Read(buf)
		if n == len(buf) {
			size = min(4*size, connBuffer)
		}
		if n > 0 {
			l.deliver(buf[:n])
			buf, other = other, buf
		}
		if err != nil {
			_ = l.conn.Close() // lets the peer's linger return
			l.mu.Lock()
			l.readErr = err
			l.wakeIfReady()
			l.mu.Unlock()
			return
		}
	}
}

// deliver waits until the caller has taken filled. The caller has then finished with the other buffer.
func (l *connLink) deliver(filled []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox = filled
	l.wakeIfReady()
	for l.inbox != nil && !l.closing {
		l.changed.Wait()
	}
}
