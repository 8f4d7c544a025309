package arena

import "math"

// A Message is what a reader is sent. Its data lies in the arena, until it is released.
type Message struct {
	Envelope
	Data []byte
}

// A Reader is one rank's view of another's arena. It is not safe for concurrent use.
type Reader struct {
	memory
	address Address
	refused bool // the kernel does not let it fetch
	seat    int
	next    uint64 // the number of the message to look at
	floor   uint64 // that of the oldest that is held, if any is
	holds   int
	held    [cells]bool
}

// Open joins the readers of an arena, in a seat that no other takes. The caller must close the result.
func Open(a Address, seat int) (*Reader, error) {
	m, err := open(a)
	if err != nil {
		return nil, err
	}
	m.joined.add(seat)
	return &Reader{memory: m, address: a, seat: seat, next: 1}, nil
}

// Ready reports whether there is a message for this reader. It skips those for others.
func (r *Reader) Ready() bool {
	for {
		c := &r.cells[r.next%cells]
		switch number := c.number.Load(); {
		case number == r.next:
			readers := c.readers[r.seat/64].Load()
			if c.number.Load() != number {
				continue
			}
			if readers>>(r.seat%64)&1 != 0 {
				return true
			}
			r.next++
		case number&^rewriting > r.next: // whatever has been overwritten was for others
			r.next = number&^rewriting - cells + 1
		default:
			return false
		}
	}
}

// Peek describes the message that Ready has found.
func (r *Reader) Peek(m *Message) error {
	c := &r.cells[r.next%cells]
	m.Comm, m.Key, m.Fingerprint, m.Ordinal = c.comm, c.key, c.fingerprint, c.ordinal
	size, before, pieces := int(c.size), 0, 1
	if c.scattered {
		readers := c.readers.load()
		before, pieces = readers.below(r.seat), readers.below(Seats)
	}
	data := r.data(c, pieces*size)
	if data == nil {
		return ErrCorrupt
	}
	m.Data = data[before*size:][:size]
	return nil
}

// Discard moves past that message, and releases it.
func (r *Reader) Discard() {
	r.next++
	if r.holds == 0 {
		r.readers[r.seat].released.Store(r.next)
	}
}

// Hold moves past that message, and returns a number to give to Release.
func (r *Reader) Hold() (number uint64) {
	if r.holds == 0 {
		r.floor = r.next
	}
	r.held[r.next%cells] = true
	r.holds++
	r.next++
	return r.next - 1
}

// Release lets the writer reuse the memory of a message that is held.
func (r *Reader) Release(number uint64) {
	r.held[number%cells] = false
	r.holds--
	for r.floor < r.next && !r.held[r.floor%cells] {
		r.floor++
	}
	r.readers[r.seat].released.Store(r.floor)
}

// Sleep asks to be woken for the next message. It returns false if there is one already.
func (r *Reader) Sleep() bool {
	if sleeping := r.sleeping.load(); !sleeping.Has(r.seat) {
		r.sleeping.add(r.seat)
	}
	return !r.Ready()
}

// Close releases all messages. Their data must not be touched again.
func (r *Reader) Close() {
	r.joined.remove(r.seat)
	r.readers[r.seat].released.Store(math.MaxUint64)
	r.free()
}
