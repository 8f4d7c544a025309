package share

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

var (
	errDamaged = errors.New("the note is damaged")
	errEnded   = errors.New("the loan has ended, or was not made on this host")
	errRange   = errors.New("the range lies outside the loan")
)

// A Borrower opens loans, and caches its mappings of lenders' memory.
// The zero value is ready. One goroutine at a time may use it and its views.
type Borrower struct {
	cache mappingCache
}

// Open returns a view of the first size bytes of a loan. If it fails, the bytes must come some other way.
func (b *Borrower) Open(note *Note, size int) (View, error) {
	switch c := note.decode(); {
	case !c.wellFormed():
		return View{}, errDamaged
	case size < 0:
		return View{}, errRange
	case c.fileID == 0:
		return openRegistered(c, size)
	default:
		return b.openAllocated(c, size)
	}
}

// Close unmaps everything. Views must not be used afterwards.
func (b *Borrower) Close() { b.cache.clear() }

func (b *Borrower) openAllocated(c claim, size int) (View, error) {
	if c.slot >= slotCount {
		return View{}, errDamaged
	}
	m, err := b.cache.acquire(c.source)
	if err != nil {
		return View{}, err
	}
	s := &headerOf(m.file).slots[c.slot]
	start, lent, fileSize := s.start.Load(), s.size.Load(), uint64(len(m.file))
	switch {
	case s.ticket.Load() != c.ticket:
		err = errEnded
	case uint64(size) > lent || start > fileSize || lent > fileSize-start:
		err = errRange
	default:
		return View{mapping: m, slot: c.slot, ticket: c.ticket, start: start, size: size}, nil
	}
	m.release()
	return View{}, err
}

func openRegistered(c claim, size int) (View, error) {
	ticket, start, lent, err := readPeerSlot(c.pid, c.slot)
	switch {
	case err != nil:
		return View{}, err
	case ticket != c.ticket:
		return View{}, errEnded
	case uint64(size) > lent:
		return View{}, errRange
	}
	return View{pid: c.pid, slot: c.slot, ticket: c.ticket, start: start, size: size}, nil
}

// readPeerSlot is not atomic, but a slot changes only after its loan has ended, and View.Valid then says so.
func readPeerSlot(pid int32, address uint64) (ticket, start, size uint64, err error) {
	var raw [unsafe.Sizeof(slot{})]byte
	err = readPeer(pid, address, raw[:])
	return binary.NativeEndian.Uint64(raw[0:]), binary.NativeEndian.Uint64(raw[8:]), binary.NativeEndian.Uint64(raw[16:]), err
}
