package engine_test

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/tutti/tutti/transport"
)

// unwired is a transport that never connects, for a test that attaches links itself.
type unwired struct{ closed chan struct{} }

func (unwired) Name() string { return "unwired" }
func (unwired) Addr() string { return "" }

func (unwired) Listen(context.Context, transport.Config) (transport.Endpoint, error) {
	return unwired{make(chan struct{})}, nil
}

func (unwired) Dial(ctx context.Context, _ string) (transport.Link, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (u unwired) Accept() (transport.Link, error) {
	<-u.closed
	return nil, net.ErrClosed
}

func (u unwired) Close() error {
	close(u.closed)
	return nil
}

// A manner is how a scriptedLink moves its bytes.
type manner uint8

const (
	stride  manner = 31     // the most that one read gives; 0 for no limit
	hasty   manner = 1 << 5 // it leaves no gaps, so frames come before the engine has answered earlier ones
	sipping manner = 1 << 6 // it takes a few bytes of each write
	full    manner = 1 << 7 // it takes none
)

// A scriptedLink is a link to a peer that says what it is told to, whatever it hears.
type scriptedLink struct {
	mu            sync.Mutex
	script        []byte
	manner        manner
	gap           bool
	ended, closed bool
}

func (p *scriptedLink) say(script []byte, m manner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script, p.manner = script, m
}

func (p *scriptedLink) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

// finished reports whether the engine has read the script, or refused the rest.
func (p *scriptedLink) finished() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.script) == 0 || p.closed
}

func (p *scriptedLink) Write(head, body []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.manner&full != 0:
		return 0, nil
	case p.manner&sipping != 0:
		return min(len(head)+len(body), 19), nil
	}
	return len(head) + len(body), nil
}

func (p *scriptedLink) Peek(int) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ended:
		return nil, io.EOF
	case p.gap:
		p.gap = false
		return nil, nil
	case p.manner&stride != 0:
		return p.script[:min(len(p.script), int(p.manner&stride))], nil
	}
	return p.script, nil
}

func (p *scriptedLink) Discard(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script, p.gap = p.script[n:], n > 0 && p.manner&hasty == 0
}

func (p *scriptedLink) Read(buf []byte) (int, error) {
	lent, err := p.Peek(len(buf))
	n := copy(buf, lent)
	p.Discard(n)
	return n, err
}

func (*scriptedLink) Pumped() bool { return false }

// Watch never lets the engine sleep, so nothing need wake it.
func (p *scriptedLink) Watch(w *transport.Waiter, _ bool) { w.Wake() }

func (p *scriptedLink) Close(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return nil
}

// A tap keeps what is written to a link.
type tap struct {
	transport.Link
	mu      sync.Mutex
	written []byte
}

func (t *tap) Write(head, body []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, err := t.Link.Write(head, body)
	t.written = append(append(t.written, head...), body...)[:len(t.written)+n]
	return n, err
}

func (t *tap) take() (written []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	written, t.written = t.written, nil
	return written
}
