package share

import (
	"math/rand/v2"
	"sync/atomic"
	"unsafe"
)

// A slot records one loan where the borrower can read it.
type slot struct {
	ticket atomic.Uint64 // zero while the slot is free
	start  atomic.Uint64 // an offset into the file of allocated memory, or else an address
	size   atomic.Uint64
}

// slotCount bounds the loans from one allocation, and those from all of a Lender's registrations together.
const slotCount = 340 // a header then fits in 8 KiB

type slotTable [slotCount]slot

// take records a loan in a free slot. Calls must not overlap, though loans may end meanwhile.
func (t *slotTable) take(start uintptr, size int) (index int, ticket uint64, ok bool) {
	for i := range t {
		if s := &t[i]; s.ticket.Load() == 0 {
			ticket = randomNonZero()
			s.start.Store(uint64(start))
			s.size.Store(uint64(size))
			s.ticket.Store(ticket)
			return i, ticket, true
		}
	}
	return 0, 0, false
}

func (t *slotTable) endAll() {
	for i := range t {
		t[i].ticket.Store(0)
	}
	fence()
}

// A header opens the file behind allocated memory.
type header struct {
	live  atomic.Bool // false once the lender has collected the memory
	slots slotTable
}

const headerSize = int(unsafe.Sizeof(header{}))

func headerOf(file []byte) *header { return (*header)(unsafe.Pointer(&file[0])) }

func randomNonZero() uint64 { return max(rand.Uint64(), 1) }

// fence orders all earlier memory accesses before all later ones. On arm64 one atomic operation is not enough: earlier
// reads may sink below a load, and later writes rise above a store. But a store and then a load keep their order.
func fence() {
	var word atomic.Uint32
	word.Store(1)
	word.Load()
}
