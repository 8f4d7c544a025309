// Package stripe spreads one link over several connections, since one often cannot fill a long or fast line.
//
// A write is cut into numbered chunks. Each goes on a connection that has room, and the reader takes them in order.
// So the result is one ordered stream, and either end may add a connection at any time.
package stripe

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// A connection carries chunks, each after a header with its number and its length. Two lengths have other meanings.
const (
	headerSize = 8
	// hello opens an added connection. Its writer is reading it, so it may be used.
	hello = 0
	// goodbye ends a connection in order. Its number is how many chunks the whole stream has.
	goodbye = 1<<32 - 1

	maxHead, maxBody = 128, 64 << 10
)

var errDamaged = errors.New("the striped stream is damaged")

// A Link is a [transport.Link] on any number of connections. Each of those must take a write of a chunk whole or not at all.
type Link struct {
	conns  []*conn
	growth growth
	front  [headerSize + maxHead]byte

	writing  int    // the connection that took the last chunk
	written  uint32 // chunks
	writeErr error

	reading *conn  // that has the next chunk, if that is known
	last    *conn  // that had the latest chunk
	read    uint32 // chunks that are over
	total   uint32 // chunks in the stream, if it has ended
	ended   bool
	readErr error

	mu     sync.Mutex
	added  []transport.Link
	waiter *transport.Waiter // to wake for one
	closed bool
}

type conn struct {
	transport.Link
	usable bool // the other end has it too
	over   bool // nothing more will be read
	header [headerSize]byte
	have   int // bytes of that
	number uint32
	due    int // bytes of the chunk with that number
}

// New returns a link with no connection. It calls dial, which must not wait, for each one that it could use.
func New(roundTrip time.Duration, dial func()) *Link {
	return &Link{growth: newGrowth(roundTrip, dial)}
}

// Open asks for a first connection, and reports whether there is one. The link must not be used until one end has found that there is.
func (l *Link) Open() bool {
	l.gather()
	l.growth.connect(len(l.conns))
	return usable(l.conns) > 0
}

// Add gives the link another connection, as the other end does too. It may be called from any goroutine, even after Close.
func (l *Link) Add(link transport.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		linkio.Drop(link)
		return
	}
	_, _ = link.Write(make([]byte, headerSize), nil) // a hello; a new connection has room, and a read will meet an error again
	l.added = append(l.added, link)
	if l.waiter != nil {
		l.waiter.Wake()
	}
}

func (l *Link) adopt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, link := range l.added {
		l.conns = append(l.conns, &conn{Link: link})
	}
	l.added = nil
}

func (l *Link) header(length uint32) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(l.front[:0], l.written), length)
}

// Write implements [transport.Link].
func (l *Link) Write(head, body []byte) (taken int, err error) {
	for len(head)+len(body) > 0 && l.writeErr == nil {
		if len(head) > maxHead {
			if taken, err = l.Write(nil, head); taken < len(head) {
				return taken, err
			}
			head = nil
			continue
		}
		n := min(len(body), maxBody)
		if !l.put(append(l.header(uint32(len(head)+n)), head...), body[:n]) {
			l.gather() // for a connection that has become usable
			l.growth.full(time.Now(), usable(l.conns))
			break
		}
		l.written++
		l.growth.bytes += len(head) + n
		head, body, taken = nil, body[n:], taken+len(head)+n
	}
	return taken, l.writeErr
}

// put writes a chunk, if some connection has room.
func (l *Link) put(front, body []byte) bool {
	for range l.conns {
		if l.writing %= len(l.conns); l.inUse(l.writing) {
			var n int
			if n, l.writeErr = l.conns[l.writing].Write(front, body); n > 0 || l.writeErr != nil {
				return n > 0
			}
		}
		l.writing++
	}
	return false
}

// inUse reports whether a connection takes chunks. Those that do are the first usable ones.
func (l *Link) inUse(i int) bool { return l.conns[i].usable && usable(l.conns[:i]) < l.growth.used }

func usable(conns []*conn) (n int) {
	for _, c := range conns {
		if c.usable {
			n++
		}
	}
	return n
}

// Unsent implements [linkio.Holder].
func (l *Link) Unsent() bool {
	return slices.ContainsFunc(l.conns, func(c *conn) bool {
		holder, holds := c.Link.(linkio.Holder)
		return holds && holder.Unsent()
	})
}

// Pumped implements [transport.Link].
func (l *Link) Pumped() bool { return len(l.conns) > 0 && l.conns[0].Pumped() }

// Watch implements [transport.Link].
func (l *Link) Watch(w *transport.Waiter, write bool) {
	l.mu.Lock()
	l.waiter = w
	l.mu.Unlock()
	l.gather()
	if !l.choose() && l.end() != nil || write && l.writeErr != nil {
		w.Wake()
	}
	for i, c := range l.conns {
		// One with a later chunk has input that cannot be taken yet. The earlier chunks are on their way, and will wake w.
		if !c.over && (c.due == 0 || c == l.reading) {
			c.Watch(w, write && l.inUse(i))
		}
	}
}

// Close implements [transport.Link].
func (l *Link) Close(ctx context.Context) error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	for _, link := range l.added {
		linkio.Drop(link)
	}
	var all sync.WaitGroup
	errs, last := make([]error, len(l.conns)), l.header(goodbye)
	for i, c := range l.conns {
		all.Go(func() {
			_ = linkio.Linger(ctx, c, func() bool { // Close says what is undelivered
				n, err := c.Write(last, nil)
				return n > 0 || err != nil
			})
			errs[i] = c.Close(ctx)
		})
	}
	all.Wait()
	return errors.Join(errs...)
}
