package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	agreeAdvice = "every rank must make the same collective calls in the same order, " +
		"with the same length, type, reduction, root and algorithm"
	// explainedWithin is how long a rank that has found a mismatch waits for the other side's story.
	explainedWithin = 2 * time.Second
	unknownCall     = "something else"
)

// onMismatch acts on a message that does not suit a's step. The step never finishes.
func (t *task) onMismatch(a *action, fingerprint uint32) {
	team, from := t.team, a.step.Peer
	if fingerprint != a.fingerprint || !t.plan.uneven {
		team.dispute(from, t.seq, t.round, fingerprint)
	} else {
		size := t.plan.reduction.Size * t.plan.perElement
		team.failAll(Notice{Culprit: from, Class: Mismatch, Text: fmt.Sprintf(
			"in collective %d, %s, rank %d sends %d elements to rank %d, which has a part of %d for them; "+
				"make the lengths agree, or receive into an Inbox", t.seq+1, t.name(), from, a.size/size, team.Rank, len(a.buf)/size)})
	}
	a.role, a.buf, a.operand = spoilt, nil, nil
}

// dispute fails the team for a message from a rank that is in a different collective, once that rank has said which.
func (t *Team) dispute(other int, seq uint64, round, fingerprint uint32) {
	if t.disputed != nil || t.fault != nil {
		return
	}
	own := unknownCall
	if task := t.engine.taskAt(t.id, seq); task != nil {
		own = task.describe()
	} else if rounds := t.engine.roundsFor(question{Why: forAgreement, Team: t.id, Seq: seq, Round: round}); rounds != nil {
		own = rounds[0].Text
	}
	q := question{Why: forMismatch, Team: t.id, Seq: seq, Round: round, Fingerprint: fingerprint}
	t.disputed = t.ask([]int{other}, q, explainedWithin, func(s *survey) {
		theirs, rounds := unknownCall, s.answers[other].Rounds
		if i := slices.IndexFunc(rounds, q.concerns); i >= 0 {
			theirs = rounds[i].Text
		}
		t.failDifferent(seq, own, other, theirs)
	})
}

func (q question) concerns(r round) bool {
	return r.Team == q.Team && (r.Seq == q.Seq || r.Fingerprint == q.Fingerprint)
}

// checkAgreement fails the team if a survey has found a rank whose call differs from the asker's.
func (s *survey) checkAgreement(own string) {
	for _, rank := range slices.Sorted(maps.Keys(s.answers)) {
		for _, r := range s.answers[rank].Rounds {
			if r.Team == s.Team && r.Seq == s.Seq && r.Round == s.Round && r.Fingerprint != s.Fingerprint &&
				!s.team.engine.taskAt(s.Team, s.Seq).mayAgree(r.Fingerprint) {
				s.team.failDifferent(s.Seq, own, rank, r.Text)
				return
			}
		}
	}
}

func (t *Team) failDifferent(seq uint64, own string, other int, theirs string) {
	t.failAll(Notice{Culprit: other, Class: Mismatch, Text: fmt.Sprintf(
		"collective %d is %s on rank %d, and %s on rank %d; %s%s", seq+1, own, t.Rank, theirs, other, agreeAdvice, lengthAdvice(own))})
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
	case seq >= team.nextSeq || from == NoPeer || team.refused[seq]:
	case t == nil || round < t.round || round == t.round && !t.mayAgree(early.fingerprint):
		team.dispute(from, seq, round, early.fingerprint)
	}
}

// settleBeforeClose gives a mismatch its last chance to show, since both sides' calls may have returned with no error.
func (t *Team) settleBeforeClose() {
	const within = 300 * time.Millisecond
	e := t.engine
	var disputes []*survey
	e.locked(func() {
		if t.fault == nil {
			e.catchUp() // a sweep alone skips the links of ranks that have left
			e.checkStrays()
			e.rouse()
		}
		for _, team := range t.closingWith() {
			if team.disputed != nil {
				disputes = append(disputes, team.disputed)
			}
		}
	})
	end := time.Now().Add(within)
	for _, dispute := range disputes {
		select {
		case <-dispute.team.stopped:
		case <-time.After(time.Until(end)):
		}
		e.locked(dispute.end)
	}
}

// lengthAdvice is for the collectives that have uneven forms and do not reduce, whose names start their descriptions.
func lengthAdvice(call string) string {
	for _, name := range []string{"broadcast", "gather", "scatter", "allgather", "alltoall"} {
		if strings.HasPrefix(call, name) {
			return "; for lengths that differ, all must use the V form or all an Inbox"
		}
	}
	return ""
}
