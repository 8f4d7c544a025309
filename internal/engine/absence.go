package engine

import (
	"fmt"

	"github.com/tutti/tutti/internal/engine/call"
)

// maxRefusals bounds how many refusals a rank keeps of collectives that it has yet to reach.
const maxRefusals = 1 << 12

// absences is what a communicator knows of members that stay out of its collectives.
type absences struct {
	refused  map[uint64]bool    // by this rank
	refusals map[uint64]refusal // by others, of collectives that this rank has not reached
	closed   map[int]bool       // members that have closed it, and whose messages have all arrived
	closer   *refusal           // the one of those that closed it earliest
	doubted  bool               // it is in the list of [liveness]
}

// A refusal says that a rank found its own arguments to a collective invalid.
//
// The collective keeps its number, so later ones still line up. If every rank refuses it, as with a mistake that
// they all share, the communicator carries on. If any rank takes part, it would wait for ever, so all fail.
type refusal struct {
	rank int
	seq  uint64
	text string
}

func (r refusal) notice() call.Notice {
	return call.GaveUp.Blame(r.rank, "rank %d could not take part in collective %d: %s", r.rank, r.seq+1, r.text)
}

// any reports whether a call must look for absent ranks before it starts.
func (a *absences) any() bool { return len(a.refusals) > 0 || a.closer != nil }

// refuse skips the collectives of a group that cannot start, and tells the other ranks.
// A keyed one has no number to skip, and the key's next use would take its place. So it fails the communicator.
func (a *absences) refuse(c *Comm, calls []call.Call, fault *call.Fault) {
	var events []ControlEvent
	for i := range calls {
		if calls[i].Keyed() {
			c.failAll(call.GaveUp.Blame(c.Rank, "rank %d could not take part in its %s: %v", c.Rank, calls[i].Title(), fault.Err))
			return
		}
		if calls[i].Collective == 0 {
			continue
		}
		if a.refused == nil {
			a.refused = map[uint64]bool{}
		}
		a.refused[c.nextSeq] = true
		if _, told := a.refusals[c.nextSeq]; !told {
			events = append(events, ControlEvent{Kind: Refused, Comm: c.ID, Rank: c.engine.Rank, Seq: c.nextSeq, Text: fmt.Sprintf("%s: %v", fault.Op, fault.Err)})
		}
		delete(a.refusals, c.nextSeq)
		c.nextSeq++
	}
	c.publish(events...)
}

func (a *absences) onRefusal(c *Comm, r refusal) {
	switch {
	case len(a.refusals) >= maxRefusals || r.seq < c.nextSeq && !a.refused[r.seq]:
		c.failAll(r.notice())
	case r.seq >= c.nextSeq:
		if a.refusals == nil {
			a.refusals = map[uint64]refusal{}
		}
		a.refusals[r.seq] = r
	}
}

// onClosed acts on a member's closing of the communicator. All that it sent has arrived, or been offered.
func (a *absences) onClosed(c *Comm, rank int, seq uint64) {
	if a.closed == nil {
		a.closed = map[int]bool{}
	}
	a.closed[rank] = true
	if a.closer == nil || seq < a.closer.seq {
		a.closer = &refusal{rank: rank, seq: seq}
	}
	c.keys.onClosed(rank)
	for t := range c.tasks {
		if t.isOrdered() {
			a.check(t)
		} else if s := t.message(); s != nil && s.Peer() == c.JobRank(rank) && (s.sends() || s.Posted()) {
			// It still sends what it has buffered, so a receive that has its message goes on.
			c.engine.endpoint.Abort(&s.Request)
			s.failClosed(rank)
		}
	}
	c.engine.liveness.doubt(c)
}

// check fails a collective that another rank will not take part in.
func (a *absences) check(t *task) {
	if !a.any() {
		return
	}
	if r, ok := a.refusals[t.seq]; ok {
		t.comm.failAll(r.notice())
	} else if a.closer != nil && t.seq >= a.closer.seq {
		t.failNeeding(a.closer.rank)
	}
}

// failNeeding fails the communicator for a collective that needs a rank which has closed, unless it is about to fail for a mismatch.
func (t *task) failNeeding(rank int) {
	if c := t.comm; !c.engine.monitor.disputed(c) {
		c.failAll(call.Lost.Blame(rank, "rank %d closed its communicator while rank %d needed it for %s", rank, c.Rank, t.title()))
	}
}
