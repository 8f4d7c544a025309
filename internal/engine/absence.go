package engine

import "fmt"

// maxRefusals bounds how many refusals a rank keeps of collectives that it has yet to reach.
const maxRefusals = 1 << 12

// absences is what a team knows of ranks that stay out of its collectives.
type absences struct {
	refused  map[uint64]bool    // by this rank
	refusals map[uint64]refusal // by others, of collectives that this rank has not reached
	closer   *closer            // the member that closed the team earliest
}

// A refusal says that a rank found its own arguments to a collective invalid.
//
// The collective keeps its number, so later ones still line up. If every rank refuses it, as with a mistake that
// they all share, the team carries on. If any rank takes part, it would wait for ever, so all fail.
type refusal struct {
	rank int
	seq  uint64
	text string
}

// A closer is a member that closed the team before a collective.
type closer struct {
	rank int
	seq  uint64
}

// wary reports whether a call must look for absent ranks before it starts.
func (a *absences) wary() bool { return len(a.refusals) > 0 || a.closer != nil }

// refuse skips the collectives of a group that cannot start, and tells the other ranks. It releases the lock meanwhile.
func (t *Team) refuse(calls []Call, fault *Fault) {
	e := t.engine
	var untold []refusal
	for i := range calls {
		if calls[i].Collective == 0 {
			continue
		}
		if t.refused == nil {
			t.refused = map[uint64]bool{}
		}
		t.refused[t.nextSeq] = true
		if _, told := t.refusals[t.nextSeq]; !told {
			untold = append(untold, refusal{rank: t.Rank, seq: t.nextSeq, text: fmt.Sprintf("%s: %v", fault.Op, fault.Err)})
		}
		delete(t.refusals, t.nextSeq)
		t.nextSeq++
	}
	if untold == nil {
		return
	}
	e.unlock()
	defer e.lock()
	for _, r := range untold {
		e.Network.Publish(News{Kind: Refused, Team: t.id, Rank: e.Rank, Seq: r.seq, Text: r.text})
	}
}

func (t *Team) onRefusal(r refusal) {
	switch {
	case len(t.refusals) >= maxRefusals:
		t.failRefused(r)
	case r.seq >= t.nextSeq:
		if t.refusals == nil {
			t.refusals = map[uint64]refusal{}
		}
		t.refusals[r.seq] = r
	case !t.refused[r.seq]:
		t.failRefused(r)
	}
}

// onClosed acts on a member's closing of the team. All that it sent has arrived, or been offered.
func (t *Team) onClosed(rank int, seq uint64) {
	e, m := t.engine, &t.members[rank]
	m.closed = true
	if t.closer == nil || seq < t.closer.seq {
		t.closer = &closer{rank, seq}
	}
	if t.requests == 0 {
		return
	}
	for _, r := range e.requests {
		for _, task := range r.tasks {
			if r.team == t && task.collective && task.left > 0 {
				t.checkAbsent(task)
			}
		}
	}
	if p := e.peers[m.job]; p != nil {
		gone := p.abandon(func(a *action) bool {
			// It still sends what it has buffered, so a receive that has its message goes on.
			return a.task.team == t && !a.task.collective && (a.sends() || a.in == &p.posted)
		})
		for gone.head != nil {
			e.failClosed(gone.pop(), rank)
		}
	}
	e.doubtListeners()
}

// checkAbsent fails a collective that another rank will not take part in.
func (t *Team) checkAbsent(task *task) {
	if !t.wary() {
		return
	}
	if r, ok := t.refusals[task.seq]; ok {
		t.failRefused(r)
	} else if t.closer != nil && task.seq >= t.closer.seq {
		t.failNeeded(task, t.closer.rank)
	}
}

func (t *Team) failRefused(r refusal) {
	t.failAll(Notice{Culprit: r.rank, Class: GaveUp, Text: fmt.Sprintf(
		"rank %d could not take part in collective %d: %s", r.rank, r.seq+1, r.text)})
}

// failNeeded fails the team for a collective that needs a rank which has closed.
func (t *Team) failNeeded(task *task, rank int) {
	if t.disputed != nil {
		return // it is about to fail for a better reason
	}
	t.failAll(Notice{Culprit: rank, Class: Lost, Text: fmt.Sprintf(
		"rank %d closed its communicator while rank %d needed it for %s", rank, t.Rank, task.name())})
}

// failClosed ends a send or receive whose peer has closed. Nothing has been lost, so other calls can carry on.
func (e *Engine) failClosed(a *action, rank int) {
	e.failAction(a, rank, fmt.Errorf("%w: rank %d has closed its communicator", ErrPeerLost, rank))
}
