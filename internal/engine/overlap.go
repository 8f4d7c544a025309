package engine

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"
)

const (
	// minStack is the least distance between the stacks of two goroutines.
	minStack = 2 << 10
	// maxYields bounds the cost to a program whose goroutines rightly take turns at a team's collectives.
	maxYields = 1 << 10
)

// overlap finds collectives that several goroutines make on a team at once. Their order is left to chance, so they
// could pair up differently on each rank, and mix their data.
type overlap struct {
	blocking *Request       // of a Do that has a collective
	entering atomic.Int32   // goroutines that have come to begin one, and do not have the lock yet
	stack    atomic.Uintptr // where that of the last to come was
	yields   atomic.Int64
}

// lockFor takes the lock for calls that are about to begin.
func (t *Team) lockFor(calls []Call) {
	var local byte
	// Goroutines have no IDs, but their stacks tell them apart well enough for a guess.
	here := uintptr(unsafe.Pointer(&local))
	last := t.stack.Load()
	newcomer := max(here, last)-min(here, last) >= minStack && firstCollective(calls) != nil
	if newcomer || !t.engine.mu.TryLock() {
		t.lockSlowly(calls, newcomer, here)
	}
}

func (t *Team) lockSlowly(calls []Call, newcomer bool, stack uintptr) {
	if firstCollective(calls) != nil {
		t.entering.Add(1)
		defer t.entering.Add(-1)
	}
	if newcomer {
		t.stack.Store(stack)
		if t.yields.Add(1) <= maxYields {
			runtime.Gosched() // a short collective could be over before a rival that was started with this one has run
		}
	}
	t.engine.lock()
}

// checkOvertaken is for calls that have held the lock throughout, while another goroutine came to begin a collective.
func (t *Team) checkOvertaken(calls []Call) *Fault {
	t.checkOrder(calls)
	if t.fault != nil {
		return t.faultOf(nameOf(calls))
	}
	return nil
}

// checkOrder fails the team if the calls have a collective, and another goroutine is blocked in one or about to begin one.
func (t *Team) checkOrder(calls []Call) {
	c, other := firstCollective(calls), "another"
	if c == nil {
		return
	}
	if t.blocking != nil && t.blocking.collective() != nil {
		other = t.blocking.collective().name()
	} else if t.entering.Load() == 0 {
		return
	}
	t.failAll(Notice{Culprit: t.Rank, Class: Mismatch, Text: fmt.Sprintf(
		"two goroutines of rank %d made collectives on one communicator at once (%s and %s), so their order may differ between the ranks; "+
			"give each goroutine a communicator of its own with Dup, or Start them all from one goroutine", t.Rank, c.Name(), other)})
}
