package tcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/transport"
)

const (
	// minRead lets one system call fetch a header together with a modest message.
	minRead = 16 << 10
	// maxKept is the longest start of a header or an element that is joined with its rest, if a read has cut it.
	maxKept = 32
	// maxRead keeps lent bytes in the cache.
	maxRead = 256 << 10
	// maxJoined is the longest write that is cheaper to copy together than to pass in two parts.
	maxJoined = 2 << 10
)

type link struct {
	socket sys.Socket
	buf    []byte
	lent   []byte // the unconsumed part of buf
	cut    bool   // the last read got all that it asked for
	joined [maxJoined]byte
}

func (l *link) Write(head, body []byte) (int, error) {
	if len(head)+len(body) > maxJoined {
		return l.socket.SendTwo(head, body)
	}
	return l.socket.Send(append(append(l.joined[:0], head...), body...))
}

func (l *link) Peek(want int) ([]byte, error) {
	if len(l.lent) > 0 && (len(l.lent) >= min(want, maxKept) || !l.cut) {
		return l.lent, nil
	}
	want = min(max(want, minRead), maxRead)
	if len(l.buf) < want {
		l.buf = make([]byte, min(2*want, maxRead))
	}
	kept := copy(l.buf, l.lent)
	n, err := l.socket.Recv(l.buf[kept:want])
	l.lent, l.cut = l.buf[:kept+n], kept+n == want
	if kept > 0 {
		return l.lent, nil // the next read meets the end again
	}
	return l.lent, err
}

func (l *link) Discard(n int) { l.lent = l.lent[n:] }

func (l *link) Read(p []byte) (int, error) {
	if len(l.lent) == 0 && len(p) > 0 {
		return l.socket.Recv(p)
	}
	n := copy(p, l.lent)
	l.Discard(n)
	return n, nil
}

func (l *link) Watch(w *transport.Waiter, write bool) {
	if len(l.lent) > 0 {
		w.Wake()
		return
	}
	w.WatchFD(int(l.socket), write)
}

func (*link) Pumped() bool { return false }

func (l *link) Close(ctx context.Context) error {
	return errors.Join(l.linger(ctx), l.socket.Close())
}

// linger waits until the peer's kernel has all that was written. A closed socket answers any input with a reset,
// which would throw the rest away.
func (l *link) linger(ctx context.Context) error {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if l.dropInput() != nil {
			return nil // the peer has closed, and wants nothing more
		}
		unacknowledged, err := unix.IoctlGetInt(int(l.socket), unix.SIOCOUTQ)
		if err != nil || unacknowledged == 0 {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%d written bytes may be undelivered: %w", unacknowledged, ctx.Err())
		}
	}
}

// dropInput discards a bounded amount of input, and returns an error at its end.
func (l *link) dropInput() error {
	for range 16 {
		l.lent = nil
		if lent, err := l.Peek(maxRead); len(lent) == 0 {
			return err
		}
	}
	return nil
}
