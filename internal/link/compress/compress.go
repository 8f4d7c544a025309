// Package compress compresses what crosses a link, without loss. Data that does not shrink is passed through.
//
// Long writes are cut into blocks, each coded on its own by the better of two methods. One is s2, for data that
// repeats. The other drops zero words and gives what is left to huff0, since scattered zeros make poor matches.
package compress

import (
	"context"
	"errors"
	"sync"

	"github.com/tutti/tutti/transport"
)

// Wrap returns a link that compresses what it writes to link, and owns it. The other end must be wrapped too.
func Wrap(link transport.Link) transport.Link { return &compressedLink{inner: link} }

// A compressedLink keeps the contract of [transport.Link] on top of an inner link.
type compressedLink struct {
	mu    sync.Mutex // excludes the backlog's timer during the caller's calls
	inner transport.Link
	sending
	backlog
	receiving
}

func (l *compressedLink) Watch(w *transport.Waiter, write bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	l.writer = nil
	behind := len(l.unsent) > 0
	// Only a backlog or an open run makes the next Write depend on the inner link's room.
	writable := l.writeErr != nil || !behind && l.runToSend == 0
	if len(l.decoded) > 0 || l.corruption != nil || write && writable {
		w.Wake()
		return
	}
	if write {
		l.writer = w
	}
	l.inner.Watch(w, write || behind)
}

func (l *compressedLink) Pumped() bool { return l.inner.Pumped() }

func (l *compressedLink) Close(ctx context.Context) error {
	l.stopRetrying()
	err := l.drain(ctx)
	l.stored.release()
	l.packed.release()
	l.plain.release()
	return errors.Join(err, l.inner.Close(ctx))
}
