package ring

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/tutti/tutti/internal/base/sys"
)

// ErrCorrupt means that the shared memory holds something that no End wrote.
var ErrCorrupt = errors.New("the shared ring is corrupt")

// An End is one side of a pipe. Its methods behave as those of transport.Link.
type End struct {
	out, in lane
	bell    func()
	copier  Copier
	// What is left of the cell being read.
	lent, lentNext []byte
}

// NewEnd returns side 0 or 1 of the pipe in mem, which must be zeroed, 8-byte aligned and of a valid size.
// It calls bell to wake the other side after that has called Sleep.
func NewEnd(mem []byte, side int, bell func()) *End {
	halves := [2][]byte{mem[:len(mem)/2], mem[len(mem)/2:]}
	return &End{out: newLane(halves[side]), in: newLane(halves[1-side]), bell: bell}
}

// NewLoop returns an End that reads what it writes.
func NewLoop(bell func()) *End {
	mem := make([]byte, sizeFor(4*minBulk)/2)
	return &End{out: newLane(mem), in: newLane(mem), bell: bell}
}

// Write takes as much as fits of head followed by body.
func (e *End) Write(head, body []byte) (int, error) {
	if e.in.closed.Load() != 0 {
		return 0, io.ErrClosedPipe
	}
	if len(head) <= maxInline {
		return e.write(head, body), nil
	}
	n := e.write(nil, head)
	if n == len(head) {
		n += e.write(nil, body)
	}
	return n, nil
}

func (e *End) write(head, body []byte) (written int) {
	l := &e.out
	longest := max(min(len(body)/piecesPerWrite, len(l.bulk)/piecesPerWrite, maxPiece)&^(page-1), minPiece)
	for len(head)+len(body) > 0 {
		fits := len(head)+len(body) <= maxInline
		want := 0
		if !fits {
			want = min(len(body), longest, len(l.bulk)-l.bulkOffset())
		}
		piece, ok := l.room(want)
		if !ok {
			break
		}
		c := l.cell()
		if !fits {
			// The reader polls the cell, so touching it last takes its line from the reader only once.
			e.copier.Copy(l.bulk[l.bulkOffset():], body[:piece])
			l.skipBulk(piece)
			body = body[piece:]
		}
		inline := copy(c.inline[:], head)
		if fits {
			inline += copy(c.inline[inline:], body)
			body = nil
		}
		head = nil
		l.cellPos++
		c.ready.Store(uint64(l.cellPos)<<32 | uint64(piece)<<8 | uint64(inline))
		written += inline + piece
		e.ringIf(&l.readerAsleep)
		sys.PrefetchForWrite(&l.cell().inline[0])
	}
	return written
}

// room reports whether a cell and some of want bulk bytes are free, and how many of those.
// It reads the reader's position, a likely cache miss, only when what it last saw is not enough.
func (l *lane) room(want int) (int, bool) {
	if cells, bulk := l.free(); cells > 0 && bulk >= want {
		return want, true
	}
	consumed := l.consumed.Load()
	l.cellsConsumed, l.bulkConsumed = uint32(consumed>>32), uint32(consumed)
	cells, bulk := l.free()
	return min(want, bulk), cells > 0 && (bulk > 0 || want == 0)
}

// free counts no less than 0, although the gap after a piece can reach into bytes that are still to be read.
func (l *lane) free() (cells, bulk int) {
	return len(l.cells) - int(l.cellPos-l.cellsConsumed), max(len(l.bulk)-int(l.bulkPos-l.bulkConsumed), 0)
}

// Peek lends the next bytes, if any have arrived.
func (e *End) Peek(int) ([]byte, error) {
	if len(e.lent) > 0 {
		return e.lent, nil
	}
	l := &e.in
	// Read before the cell, so that bytes written just before closing are not missed.
	closed := l.closed.Load()
	c := l.cell()
	ready := c.ready.Load()
	if uint32(ready>>32) != l.cellPos+1 {
		if closed != 0 {
			return nil, io.EOF
		}
		return nil, nil
	}
	inline, piece, at := int(uint8(ready)), int(uint32(ready)>>8), l.bulkOffset()
	if inline > maxInline || piece > len(l.bulk)-at || inline+piece == 0 {
		return nil, ErrCorrupt
	}
	if piece > 0 {
		sys.Prefetch(l.bulk[at : at+min(piece, prefetched)])
	}
	l.cellPos++
	l.skipBulk(piece)
	if inline > 0 {
		e.lent, e.lentNext = c.inline[:inline], l.bulk[at:at+piece]
	} else {
		e.lent = l.bulk[at : at+piece]
	}
	return e.lent, nil
}

// Discard consumes n of the bytes that Peek returned.
func (e *End) Discard(n int) {
	if n == 0 {
		return
	}
	e.lent = e.lent[n:]
	if len(e.lent) > 0 {
		return
	}
	e.lent, e.lentNext = e.lentNext, nil
	if len(e.lent) > 0 {
		return
	}
	// Space goes back a quarter of a ring at a time, since each return costs both ends a cache miss.
	l := &e.in
	if cells, bulk := l.free(); cells <= len(l.cells)*3/4 || bulk <= len(l.bulk)*3/4 {
		l.cellsConsumed, l.bulkConsumed = l.cellPos, l.bulkPos
		l.consumed.Store(uint64(l.cellPos)<<32 | uint64(l.bulkPos))
		e.ringIf(&l.writerAsleep)
	}
}

// Read moves received bytes into p.
func (e *End) Read(p []byte) (int, error) {
	lent, err := e.Peek(len(p))
	n := copy(p, lent)
	e.Discard(n)
	return n, err
}

// Sleep asks for the bell when there are bytes to read or, if write is set, room to write.
// It returns false if that is so already.
func (e *End) Sleep(write bool) bool {
	// Flag first, look second; the other end does the reverse, so one of the two sees the other.
	e.in.readerAsleep.Store(1)
	if write {
		e.out.writerAsleep.Store(1)
		if _, ok := e.out.room(1); ok {
			return false
		}
	}
	lent, err := e.Peek(0)
	return len(lent) == 0 && err == nil
}

// Shut tells the other end that this one is closed.
func (e *End) Shut() {
	e.out.closed.Store(1)
	e.Ring()
}

// Ring wakes the other end if it is asleep, for something that has come another way.
func (e *End) Ring() { e.ringIf(&e.out.readerAsleep) }

// PeerDied shuts the other end on behalf of a peer that no longer can.
func (e *End) PeerDied() { e.in.closed.Store(1) }

func (e *End) ringIf(asleep *atomic.Uint32) {
	if asleep.Load() != 0 && asleep.Swap(0) != 0 {
		e.bell()
	}
}
