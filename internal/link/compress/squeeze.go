// Package compress compresses what crosses a link, without loss, and stands aside for data that does not shrink.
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
func Wrap(link transport.Link) transport.Link { return &squeezed{inner: link} }

type squeezed struct {
	mu    sync.Mutex // keeps the caller and the backlog's timer apart
	inner transport.Link
	sending
	backlog
	receiving
}

func (l *squeezed) Watch(w *transport.Waiter, write bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	l.writer = nil
	behind := len(l.unsent) > 0
	// Only a backlog or an open run makes the next Write depend on the inner link's room.
	writable := l.writeErr != nil || !behind && l.runToSend == 0
	if len(l.decoded) > 0 || l.damage != nil || write && writable {
		w.Wake()
		return
	}
	if write {
		l.writer = w
	}
	l.inner.Watch(w, write || behind)
}

func (l *squeezed) Pumped() bool { return l.inner.Pumped() }

func (l *squeezed) Close(ctx context.Context) error {
	l.stopRetrying()
	err := l.drain(ctx)
	l.stored.release()
	l.packed.release()
	l.plain.release()
	return errors.Join(err, l.inner.Close(ctx))
}
