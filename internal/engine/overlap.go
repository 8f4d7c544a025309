package engine

import (
	"fmt"
	"sync/atomic"
)

// overlap finds collectives that several goroutines make on a team at once. Their order is left to chance, so they
// could pair up differently on each rank, and mix their data.
type overlap struct {
	blocking *Request     // of a Do that has a collective
	entering atomic.Int32 // goroutines that wait for the lock to begin one
}

// lockFor takes the lock for calls that are about to begin.
func (t *Team) lockFor(calls []Call) {
	switch e := t.engine; {
	case e.mu.TryLock():
	case firstCollective(calls) == nil:
		e.knock()
	default:
		t.entering.Add(1)
		e.knock()
		t.entering.Add(-1)
	}
}

// checkOverlapping fails the team if the calls have a collective, while another goroutine is blocked in one.
func (t *Team) checkOverlapping(calls []Call) {
	if c, other := firstCollective(calls), t.blocking.collective(); c != nil && other != nil {
		t.failOverlap(other.name() + " and " + c.Name())
	}
}

// checkOvertaken is for calls that have held the lock throughout, while another goroutine came to begin a collective.
func (t *Team) checkOvertaken(calls []Call) *Fault {
	c := firstCollective(calls)
	if c == nil {
		return nil
	}
	t.failOverlap(c.Name() + " and another")
	return t.faultOf(c.Name())
}

func (t *Team) failOverlap(which string) {
	t.failAll(Notice{Culprit: t.Rank, Class: Mismatch, Text: fmt.Sprintf(
		"two goroutines of rank %d made collectives on one communicator at once (%s), so their order may differ between the ranks; "+
			"give each goroutine a communicator of its own with Dup, or Start them all from one goroutine", t.Rank, which)})
}
