package commtest

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/transport"
)

// laneBytes is how much may be on its way in one direction.
const laneBytes = 1 << 20

var errCut = errors.New("the test cut the link")

// A wire holds the faults between two ranks. They apply to every link that those ranks make.
type wire struct {
	delay       time.Duration
	cut, silent bool
	links       map[*link]bool // the open ends
}

func (w *wire) newLink(mu *sync.Mutex) (a, b *link) {
	there, back := new(lane), new(lane)
	a, b = &link{mu: mu, wire: w, in: back, out: there}, &link{mu: mu, wire: w, in: there, out: back}
	w.links[a], w.links[b] = true, true
	return a, b
}

// A lane is one direction of a link.
type lane struct {
	packets []packet
	bytes   int
	closed  bool              // by the writer
	reader  *transport.Waiter // set while it may be asleep
	alarm   *time.Timer       // wakes it when the first packet is due
}

type packet struct {
	data []byte
	sent time.Time
}

func (l *lane) wake() {
	if l.reader != nil {
		l.reader.Wake()
		l.reader = nil
	}
	if l.alarm != nil {
		l.alarm.Stop()
		l.alarm = nil
	}
}

// A link is one end of a pair of lanes.
type link struct {
	mu      *sync.Mutex // the network's
	wire    *wire
	in, out *lane
}

func (l *link) Write(head, body []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.wire.cut:
		return 0, errCut
	case l.wire.silent:
		return len(head) + len(body), nil
	case l.in.closed:
		return 0, io.ErrClosedPipe
	}
	n := min(len(head)+len(body), laneBytes-l.out.bytes)
	if n > 0 {
		data := slices.Concat(head[:min(n, len(head))], body[:max(n-len(head), 0)])
		l.out.packets, l.out.bytes = append(l.out.packets, packet{data, time.Now()}), l.out.bytes+n
		l.out.wake()
	}
	return n, nil
}

// untilDue returns how long the first packet still has to travel.
func (l *link) untilDue() time.Duration { return l.wire.delay - time.Since(l.in.packets[0].sent) }

func (l *link) Peek(int) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrived()
}

func (l *link) arrived() ([]byte, error) {
	switch {
	case l.wire.cut:
		return nil, errCut
	case l.wire.silent:
	case len(l.in.packets) > 0 && l.untilDue() <= 0:
		return l.in.packets[0].data, nil
	case len(l.in.packets) == 0 && l.in.closed:
		return nil, io.EOF
	}
	return nil, nil
}

func (l *link) Discard(n int) {
	if n == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.in.bytes == laneBytes {
		l.out.wake() // the peer may be waiting for room
	}
	first := &l.in.packets[0]
	first.data, l.in.bytes = first.data[n:], l.in.bytes-n
	if len(first.data) == 0 {
		*first, l.in.packets = packet{}, l.in.packets[1:]
	}
}

func (l *link) Read(p []byte) (int, error) {
	lent, err := l.Peek(len(p))
	n := copy(p, lent)
	l.Discard(n)
	return n, err
}

func (*link) Pumped() bool { return false }

func (l *link) Watch(w *transport.Waiter, write bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.in.reader = w
	if l.in.alarm != nil {
		l.in.alarm.Stop()
	}
	switch data, err := l.arrived(); {
	case len(data) > 0 || err != nil || write && (l.out.bytes < laneBytes || l.wire.silent || l.in.closed):
		l.in.wake()
	case len(l.in.packets) > 0 && !l.wire.silent:
		l.in.alarm = time.AfterFunc(l.untilDue(), w.Wake)
	}
}

// Close need not wait: the lane outlives this end.
func (l *link) Close(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.closed = true
	l.out.wake()
	l.in.wake()
	delete(l.wire.links, l)
	return nil
}
