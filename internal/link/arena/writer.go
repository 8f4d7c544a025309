package arena

import (
	"unsafe"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/link/ring"
)

// A Piece is the data for the reader in a seat.
type Piece struct {
	Seat int
	Data []byte
}

// A Writer owns an arena. It is not safe for concurrent use.
type Writer struct {
	Address Address
	memory
	copier ring.Copier

	next, oldest uint64 // messages from oldest up to next may still be needed
	// Places in the bulk ring count for ever.
	bulkNext, bulkOldest uint64
	written              [cells]struct {
		readers Set
		bulkEnd uint64
	}
	released [Seats]uint64 // as last seen, since a look is a likely cache miss
}

// Create returns a new arena, which the caller must close. It is on the heap if all its readers are in this process.
func Create(oneProcess bool) (w *Writer, err error) {
	w = &Writer{next: 1, oldest: 1}
	if w.memory, w.Address, err = create(oneProcess); err != nil {
		return nil, err
	}
	w.token = w.Address.Token
	w.tokenAt.Store(uint64(uintptr(unsafe.Pointer(&w.token))))
	return w, nil
}

// Close ends all loans, and gives up the memory. Readers can still take what they have been sent.
func (w *Writer) Close() {
	w.Recall()
	w.free()
}

// Joined returns the seats that can be written to.
func (w *Writer) Joined() Set { return w.joined.load() }

// Forget takes a seat out of those. What it has been sent stays, in case it is still reading.
func (w *Writer) Forget(seat int) { w.joined.remove(seat) }

// Write gives each reader its piece, and returns those that must be woken. It does nothing, and returns false,
// unless all have joined, the pieces are equally long and there is room.
//
// If there are sources, one for each piece, the bytes come from those. A piece's Data then gives only its length,
// and shows which pieces are the same.
func (w *Writer) Write(v Envelope, pieces []Piece, sources ...span.Span) (asleep Set, ok bool) {
	var readers Set
	first, scattered := pieces[0].Data, false
	for _, p := range pieces {
		if len(p.Data) != len(first) {
			return Set{}, false
		}
		readers.Add(p.Seat)
		scattered = scattered || len(first) > 0 && &p.Data[0] != &first[0]
	}
	bytes := len(first)
	if scattered {
		bytes *= len(pieces)
	}
	if bytes > MaxBytes || readers.and(w.Joined()) != readers {
		return Set{}, false
	}
	at, ok := w.reserve(bytes)
	if !ok {
		return Set{}, false
	}

	// The readers poll the cell, so touching it last takes its line from them only once.
	c, written := &w.cells[w.next%cells], &w.written[w.next%cells]
	data := c.inline[:]
	if bytes > maxInline {
		data = w.bulk[at:]
	}
	if !scattered {
		pieces = pieces[:1]
	}
	for i, p := range pieces {
		dst := data
		if scattered {
			dst = data[readers.below(p.Seat)*len(first):]
		}
		if len(sources) == 0 {
			w.copier.Copy(dst, p.Data)
			continue
		}
		for source := sources[i]; source.Len() > 0; {
			next := source.Next()
			w.copier.Copy(dst, next)
			dst = dst[len(next):]
		}
	}
	if written.readers != readers {
		c.number.Store(w.next | rewriting)
		for i := range readers {
			c.readers[i].Store(readers[i])
		}
	}
	c.comm, c.key, c.fingerprint, c.ordinal = v.Comm, v.Key, v.Fingerprint, v.Ordinal
	c.scattered, c.at, c.size = scattered, uint32(at), uint32(len(first))
	c.number.Store(w.next)
	written.readers, written.bulkEnd = readers, w.bulkNext
	w.next++
	sys.PrefetchForWrite(&w.cells[w.next%cells].inline[0])

	// Write first, look second; a reader that goes to sleep does the reverse, so one of the two sees the other.
	asleep = readers.and(w.sleeping.load())
	for seat := range asleep.All {
		w.sleeping.remove(seat)
	}
	return asleep, true
}

// reserve frees a cell and, for a long message, a stretch of the bulk ring. It returns where that starts.
func (w *Writer) reserve(bytes int) (at int, ok bool) {
	start, end := w.bulkNext, w.bulkNext
	if bytes > maxInline {
		if start%bulkSize+uint64(bytes) > bulkSize {
			start += bulkSize - start%bulkSize
		}
		end = start + uint64(bytes+line-1)&^(line-1)
	}
	for w.next-w.oldest == cells || end-w.bulkOldest > bulkSize {
		if !w.reclaim() {
			return 0, false
		}
	}
	w.bulkNext = end
	return int(start % bulkSize), true
}

// reclaim frees the oldest message, if all its readers have released it.
func (w *Writer) reclaim() bool {
	written := &w.written[w.oldest%cells]
	for seat := range written.readers.All {
		if w.released[seat] <= w.oldest {
			w.released[seat] = w.readers[seat].released.Load()
		}
		if w.released[seat] <= w.oldest {
			return false
		}
	}
	w.oldest, w.bulkOldest = w.oldest+1, written.bulkEnd
	return true
}
