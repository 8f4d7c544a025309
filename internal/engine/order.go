package engine

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// minStack is the least distance between the stacks of two goroutines.
	minStack = 2 << 10
	// maxYields bounds the cost to a program whose goroutines rightly take turns at a communicator's collectives.
	maxYields = 1 << 10
)

// callOrder finds collectives with no key that several goroutines make on a communicator at once. Their order is left to chance, so they
// could pair up differently on each rank, and mix their data.
type callOrder struct {
	blocking *Request       // of a Do that has a collective
	waiting  atomic.Int32   // goroutines that have come to begin one, and do not have the lock yet
	stack    atomic.Uintptr // where that of the last to come was
	yields   atomic.Int64
}

// isNewcomer reports whether the calls have a collective, and seem to come from another goroutine than the last. It needs no lock.
func (o *callOrder) isNewcomer(calls []call.Call) bool {
	var local byte
	// Goroutines have no IDs, but their stacks tell them apart well enough for a guess.
	here, last := uintptr(unsafe.Pointer(&local)), o.stack.Load()
	if max(here, last)-min(here, last) < minStack || firstOrdered(calls) == nil {
		return false
	}
	o.stack.Store(here)
	return true
}

// queue calls lock, and lets the holder of the lock see meanwhile that a collective is coming.
func (o *callOrder) queue(calls []call.Call, newcomer bool, lock func()) {
	if firstOrdered(calls) != nil {
		o.waiting.Add(1)
		defer o.waiting.Add(-1)
	}
	if newcomer && o.yields.Add(1) <= maxYields {
		runtime.Gosched() // a short collective could be over before a rival that was started with this one has run
	}
	lock()
}

func (o *callOrder) contended() bool { return o.waiting.Load() > 0 }

// check fails the communicator if the calls have a collective, and another goroutine is blocked in one or about to begin one.
// It reports whether it did.
func (o *callOrder) check(on *Comm, calls []call.Call) bool {
	c, other := firstOrdered(calls), "another"
	if c == nil {
		return false
	}
	if o.blocking != nil && o.blocking.find((*task).isOrdered) != nil {
		other = o.blocking.find((*task).isOrdered).name()
	} else if !o.contended() {
		return false
	}
	on.failAll(call.Mismatch.Blame(on.Rank,
		"two goroutines of rank %d made collectives on one communicator at once (%s and %s), so their order may differ between the ranks; "+
			"give each call a Key, or each goroutine a communicator of its own with Dup, or Start them all from one goroutine", on.Rank, c.Name(), other))
	return true
}
