package engine

import (
	"fmt"

	"github.com/tutti/tutti/internal/sched"
)

const agreeAdvice = "every rank must make the same collective calls in the same order, " +
	"with the same length, type, reduction, root and algorithm"

// failMismatch fails a collective for a message that does not suit a's step.
func (t *task) failMismatch(a *action, fingerprint uint32) {
	team, from := t.team, a.step.Peer
	if fingerprint != a.fingerprint || !t.plan.uneven {
		t.failDifferent(from)
		return
	}
	size := t.plan.reduction.Size
	team.failAll(Notice{Culprit: from, Class: Mismatch, Text: fmt.Sprintf(
		"in collective %d, %s, rank %d sends %d elements to rank %d, which has a part of %d for them; "+
			"make the lengths agree, or receive into an Inbox", t.seq+1, t.name(), from, a.size/size, team.Rank, len(a.buf)/size)})
}

func (t *task) failDifferent(other int) {
	what := t.ownCall().describe()
	if t.script != nil && t.script.agreed != "" {
		what = fmt.Sprintf("%s%s (at its %s)", t.script.name, t.script.agreed, what)
	}
	advice := agreeAdvice
	if c := t.ownCall().Collective; !c.Reduces() && !c.Sparse() && c != sched.Barrier {
		advice += "; for lengths that differ, all must use the V form or all an Inbox"
	}
	t.team.failAll(Notice{Culprit: other, Class: Mismatch, Text: fmt.Sprintf(
		"collective %d is %s on rank %d, and something else on rank %d; %s", t.seq+1, what, t.team.Rank, other, advice)})
}

// A numbered is one collective of one team.
type numbered struct {
	team *Team
	seq  uint64
}

// checkStrays looks for messages that no receive will ever take, because their sender is in a different collective.
func (e *Engine) checkStrays() {
	defer clear(e.running)
	for _, r := range e.requests {
		for _, t := range r.tasks {
			if t.collective && t.left > 0 {
				e.running[numbered{t.team, t.seq}] = t
			}
		}
	}
	for _, p := range e.linked {
		for early := p.early.head; early != nil && e.fault == nil; early = early.next {
			if team := e.teams[slotOf(early.key)]; early.key&collectiveBit != 0 && team != nil && team.members != nil {
				e.checkStray(team, team.rankOf(p.rank), early)
			}
		}
	}
}

func (e *Engine) checkStray(team *Team, from int, early *action) {
	seq, round := collectiveOf(early.key, team.nextSeq)
	switch t := e.running[numbered{team, seq}]; {
	case seq >= team.nextSeq || from == NoPeer:
	case t == nil:
		team.failAll(Notice{Culprit: from, Class: Mismatch, Text: fmt.Sprintf(
			"collective %d is not the same on ranks %d and %d; %s", seq+1, team.Rank, from, agreeAdvice)})
	case round < t.round || round == t.round && t.fingerprint != early.fingerprint:
		t.failDifferent(from)
	}
}
