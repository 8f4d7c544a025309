// Package encrypt runs TLS on a link, with no goroutine: crypto/tls reads and writes through a connection that never blocks.
package encrypt

import (
	"context"
	"errors"
	"net"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
)

const (
	// maxWrite is the longest write that is taken whole or not at all. It holds a chunk of package stripe.
	maxWrite = 4*record + 1<<10
	// record is the most that a TLS record holds.
	record = 16 << 10
	// maxOverhead is more than TLS adds to a write.
	maxOverhead = 512
	// maxJoined is the longest write that is cheaper to copy together than to encrypt in two parts.
	maxJoined = 2 << 10
)

// Handshake returns a link that encrypts what it writes to inner, and owns that. After an error the caller still does.
// Both ends must know the secret, and exactly one must have dialed.
func Handshake(ctx context.Context, inner transport.Link, secret []byte, dialed bool) (transport.Link, error) {
	l := &link{wire: wire{inner: linkio.NewBacklog(inner), handshake: linkio.New(ctx, inner)}}
	defer l.wire.handshake.Release()
	var err error
	if l.tls, err = secure.Encrypt(&l.wire, secret, dialed); err != nil {
		return nil, err
	}
	l.wire.handshake = nil
	return l, nil
}

type link struct {
	tls     net.Conn
	wire    wire
	sealed  linkio.Buffer // holds wire.output during a write
	plain   linkio.Buffer
	lent    []byte // the unconsumed part of plain
	starved bool   // tls has no whole record, so only more input can give it bytes
	err     error  // of reading
}

func (l *link) Write(head, body []byte) (taken int, err error) {
	for len(head)+len(body) > 0 {
		if ready, err := l.wire.inner.Ready(); !ready {
			return taken, err
		}
		ofHead := min(len(head), maxWrite)
		ofBody := min(len(body), maxWrite-ofHead)
		if err := l.seal(head[:ofHead], body[:ofBody]); err != nil {
			return taken, err
		}
		head, body, taken = head[ofHead:], body[ofBody:], taken+ofHead+ofBody
	}
	return taken, nil
}

func (l *link) seal(head, body []byte) error {
	memory := l.sealed.Reserve(maxWrite + maxOverhead + maxJoined)
	defer l.sealed.Release()
	l.wire.output = append(memory[maxJoined:maxJoined], l.wire.output...) // a read may have left an answer to a key update
	if len(head)+len(body) <= maxJoined {
		head, body = append(append(memory[:0], head...), body...), nil
	}
	_, err := l.tls.Write(head)
	if err == nil {
		_, err = l.tls.Write(body)
	}
	if err == nil {
		_, err = l.wire.inner.Write(nil, l.wire.output)
	}
	l.wire.output = nil
	return err
}

// open decrypts into p as much as has arrived.
func (l *link) open(p []byte) (n int, err error) {
	if l.starved && l.err == nil {
		if input, err := l.wire.inner.Peek(1); len(input) == 0 && err == nil { // asking tls would allocate
			return 0, nil
		}
	}
	for l.starved = false; n < len(p) && l.err == nil && !l.starved; {
		var more int
		more, l.err = l.tls.Read(p[n:])
		n += more
		if errors.Is(l.err, errNothing) {
			l.starved, l.err = true, nil
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, l.err
}

func (l *link) Peek(want int) ([]byte, error) {
	if len(l.lent) > 0 {
		return l.lent, nil
	}
	const minOpened = 512 // a header and a short message, but little of a long one, which Read would decrypt in place
	room := l.plain.Reserve(min(max(want, minOpened), 2*record))
	n, err := l.open(room)
	l.lent = room[:n]
	l.Discard(0)
	return l.lent, err
}

func (l *link) Discard(n int) {
	if l.lent = l.lent[n:]; len(l.lent) == 0 {
		l.lent = nil
		l.plain.Release()
	}
}

func (l *link) Read(p []byte) (int, error) {
	if len(l.lent) == 0 && len(p) > 0 {
		return l.open(p)
	}
	n := copy(p, l.lent)
	l.Discard(n)
	return n, nil
}

func (l *link) Watch(w *transport.Waiter, write bool) {
	if lent, err := l.Peek(0); len(lent) > 0 || err != nil {
		w.Wake()
		return
	}
	l.wire.inner.Watch(w, write)
}

func (l *link) Unsent() bool { return l.wire.inner.Unsent() }
func (l *link) Pumped() bool { return l.wire.inner.Pumped() }

// Close sends no closing alert. The protocols above have closing messages of their own, so they still notice a truncated stream.
func (l *link) Close(ctx context.Context) error {
	l.plain.Release()
	return l.wire.inner.Close(ctx)
}

// A wire is the inner link as crypto/tls sees it. It blocks only during the handshake.
type wire struct {
	net.Conn  // nil; crypto/tls calls only Read and Write
	inner     *linkio.Backlog
	handshake *linkio.Stream // nil once that is over
	output    []byte
}

// errNothing is temporary, so crypto/tls keeps the start of a record and can be asked again.
var errNothing net.Error = nothing{}

type nothing struct{}

func (nothing) Error() string   { return "nothing has arrived" }
func (nothing) Timeout() bool   { return true }
func (nothing) Temporary() bool { return true }

func (w *wire) Read(p []byte) (int, error) {
	if w.handshake != nil {
		return w.handshake.Read(p)
	}
	n, err := w.inner.Read(p)
	if n == 0 && err == nil {
		return 0, errNothing
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	if w.handshake != nil {
		return w.handshake.Write(p)
	}
	w.output = append(w.output, p...)
	return len(p), nil
}
