package engine

import "fmt"

// A Refusal says that a rank found its own arguments to a collective invalid.
//
// The collective keeps its number, so later ones still line up. If every rank refuses it, as with a mistake that
// they all share, the communicator carries on. If any rank takes part, it would wait for ever, so all fail.
type Refusal struct {
	Rank int
	Seq  uint32
	Text string
}

type refusals struct {
	own    map[uint32]bool
	others map[uint32]Refusal // of collectives that this rank has not reached
}

// refuse skips the collectives of a group that cannot start, and tells the other ranks. It releases the lock meanwhile.
func (e *Engine) refuse(calls []Call, fault *Fault) {
	var unheard []Refusal
	for i := range calls {
		if calls[i].Collective == 0 {
			continue
		}
		if e.refusals.own == nil {
			e.refusals.own = map[uint32]bool{}
		}
		e.refusals.own[e.nextSeq] = true
		if _, told := e.refusals.others[e.nextSeq]; !told {
			unheard = append(unheard, Refusal{Rank: e.Rank, Seq: e.nextSeq, Text: fmt.Sprintf("%s: %v", fault.Op, fault.Err)})
		}
		delete(e.refusals.others, e.nextSeq)
		e.nextSeq++
	}
	for _, refusal := range unheard {
		e.unlock()
		err := e.Network.Refuse(refusal)
		e.lock()
		if err != nil {
			e.failRefused(refusal) // closing the links is the only way left to tell them
			return
		}
	}
}

// Refused reports another rank's refusal.
func (e *Engine) Refused(r Refusal) {
	e.lock()
	defer e.unlock()
	switch {
	case !e.begun(r.Seq):
		if e.refusals.others == nil {
			e.refusals.others = map[uint32]Refusal{}
		}
		e.refusals.others[r.Seq] = r
	case !e.refusals.own[r.Seq]:
		e.failRefused(r)
	}
}

// checkRefused fails a collective that another rank has refused already.
func (e *Engine) checkRefused(t *task) {
	if len(e.refusals.others) == 0 {
		return
	}
	if r, ok := e.refusals.others[t.seq]; ok {
		e.failRefused(r)
	}
}

func (e *Engine) failRefused(r Refusal) {
	e.failAll(Notice{Culprit: r.Rank, Class: GaveUp, Text: fmt.Sprintf(
		"rank %d could not take part in collective %d: %s", r.Rank, r.Seq+1, r.Text)})
}
