package share

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
)

// A Lender keeps track of memory that peers may read, and lends parts of it.
// The zero value is ready. It is safe for concurrent use, and must not be copied.
type Lender struct {
	nonEmpty atomic.Bool

	mu              sync.Mutex
	closed          bool
	allocations     []*allocation   // by address
	registrations   []*registration // by start address
	registeredSlots *slotTable
}

var ownPID = int32(os.Getpid())

// Any reports whether anything is allocated or registered, at the cost of one atomic load.
func (l *Lender) Any() bool { return l.nonEmpty.Load() }

func (l *Lender) updateAny() { l.nonEmpty.Store(len(l.allocations)+len(l.registrations) > 0) }

// Covers reports whether buf is not empty and lies within one allocation or, unless mappedOnly, one registration.
func (l *Lender) Covers(buf []byte, mappedOnly bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	a, _ := l.allocationOf(buf)
	return a != nil || !mappedOnly && l.isRegistered(buf)
}

// Lend lends buf and describes the loan in note. It returns false if Covers would, or if too many loans are out.
// The caller must keep the Loan and End it before buf changes.
func (l *Lender) Lend(buf []byte, mappedOnly bool, note *Note) (Loan, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a, h := l.allocationOf(buf); a != nil {
		i, ticket, ok := h.slots.take(element.Address(buf)-a.start, len(buf))
		if !ok {
			return Loan{}, false
		}
		claim{source{ownPID, a.fd, a.fileID}, uint64(i), ticket}.encode(note)
		return Loan{&h.slots[i], ticket, &buf[0]}, true
	}
	if mappedOnly || !l.isRegistered(buf) {
		return Loan{}, false
	}
	i, ticket, ok := l.registeredSlots.take(element.Address(buf), len(buf))
	if !ok {
		return Loan{}, false
	}
	s := &l.registeredSlots[i]
	claim{source{pid: ownPID}, uint64(uintptr(unsafe.Pointer(s))), ticket}.encode(note)
	return Loan{s, ticket, &buf[0]}, true
}

// Close ends every loan, lends no more, closes descriptors and drops registrations.
// Allocated slices keep their contents, and their memory still goes back once they are unreachable.
func (l *Lender) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.allocations {
		if h := a.header.Value(); h != nil {
			h.slots.endAll()
		}
		a.closeFile()
	}
	if l.registeredSlots != nil {
		l.registeredSlots.endAll()
	}
	for _, r := range l.registrations {
		r.buf = nil // the caller may keep its release function
	}
	// The slots stay: peers may still look at them, and must find zeros there rather than reused memory.
	l.closed, l.allocations, l.registrations = true, nil, nil
	l.updateAny()
}

// A Loan is a buffer that a peer may be reading. The zero Loan is none.
type Loan struct {
	slot   *slot
	ticket uint64
	memory *byte // keeps the buffer alive even if its registration is released
}

// End takes the buffer back: a borrower that sees any later write to it finds its View invalid.
// It is safe on the zero Loan, more than once, and after release or Close.
func (ln Loan) End() {
	if ln.slot != nil {
		ln.slot.ticket.CompareAndSwap(ln.ticket, 0)
		fence()
		runtime.KeepAlive(ln.memory)
	}
}

func endOf(buf []byte) uintptr { return element.Address(buf) + uintptr(len(buf)) }
