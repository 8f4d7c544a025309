package engine

import "fmt"

const agreeAdvice = "every rank must make the same collective calls in the same order, " +
	"with the same length, type, reduction, root and algorithm"

func (e *Engine) failMismatch(t *task, other int) {
	e.failAll(Notice{Culprit: other, Class: Mismatch, Text: fmt.Sprintf(
		"collective %d is %s on rank %d, and something else on rank %d; %s",
		t.seq+1, t.call.describe(), e.Rank, other, agreeAdvice)})
}

// checkStrays looks for messages that no receive will ever take, because their sender is in a different collective.
func (e *Engine) checkStrays() {
	defer clear(e.running)
	for _, r := range e.requests {
		for _, t := range r.tasks {
			if t.plan != nil && t.left > 0 {
				e.running[t.seq] = t
			}
		}
	}
	for _, p := range e.linked {
		for early := p.early.head; early != nil && e.fault == nil; early = early.next {
			seq, ok := collectiveOf(early.key)
			if !ok || !e.begun(seq) {
				continue
			}
			if t := e.running[seq]; t == nil {
				e.failAll(Notice{Culprit: p.rank, Class: Mismatch, Text: fmt.Sprintf(
					"collective %d is not the same on ranks %d and %d; %s", seq+1, e.Rank, p.rank, agreeAdvice)})
			} else if t.plan.fingerprint != early.fingerprint {
				e.failMismatch(t, p.rank)
			}
		}
	}
}

// begun reports whether this rank has reached a collective. The numbers wrap.
func (e *Engine) begun(seq uint32) bool { return int32(seq-e.nextSeq) < 0 }
