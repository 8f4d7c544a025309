package engine

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

// In a collective, a layout of mixed types meets bytes, and whatever lists the same types. No one fingerprint can say
// that. So the call runs as one of bytes, and each message's fingerprint is marked with half of its signature.

// A mark's upper half tells it from the difference between two unrelated fingerprints. A blank one suits any type.
const blankMark, markMask = 0x6d1c << 16, 0xffff << 16

func markOf(t *element.Type) uint32 {
	if t == nil || t == element.Byte {
		return blankMark
	}
	return blankMark | (t.Signature^t.Signature>>16)&^markMask
}

// mark returns what the fingerprint of the whole call has. Each message fills in the blank.
func (c *Call) mark() uint32 {
	if c.Extra == nil || c.Extra.Picked == nil {
		return 0
	}
	return blankMark
}

// picked returns the type that the call's layouts give the message of a's step, or nil.
func (a *action) picked() *element.Type {
	r := a.step.Dst
	if a.step.Verb == sched.Send {
		r = a.step.Src
	}
	switch picked := a.task.call.Extras().Picked; {
	case picked == nil || len(picked[r.Buf]) == 0 || r.Len == 0:
		return nil
	case len(picked[r.Buf]) == 1:
		return picked[r.Buf][0]
	default:
		return picked[r.Buf][r.Off]
	}
}

// typeIn returns what another rank's type has changed in the fingerprint, if nothing else differs and layouts may be mixed.
func (t *task) typeIn(fingerprint uint32) (change uint32, ok bool) {
	c := t.call.Collective
	if t.plan == nil || t.runner != nil || t.inRoutine() || c.Reduces() || c == sched.Barrier {
		return 0, false
	}
	return fingerprint ^ t.fingerprint ^ t.call.mark() ^ t.call.Elem.Signature ^ element.Byte.Signature, true
}

// isSliceOf reports whether a change is that of a plain slice of t.
func isSliceOf(t *element.Type, change uint32) bool {
	return t != nil && change == t.Signature^element.Byte.Signature
}

// admits reports whether a's step can take a message whose fingerprint is not its own.
func (a *action) admits(fingerprint uint32) bool {
	change, ok := a.task.typeIn(fingerprint)
	if !ok {
		return false
	}
	if own := a.picked(); markOf(own) != blankMark {
		return change == 0 || change == blankMark || isSliceOf(own, change)
	}
	return a.task.mayAgree(fingerprint)
}

// mayAgree reports whether another rank's call, with that fingerprint, may be the one that the task is in.
func (t *task) mayAgree(fingerprint uint32) bool {
	if t == nil {
		return false
	}
	change, ok := t.typeIn(fingerprint)
	switch picked := t.call.Extras().Picked; {
	case !ok || fingerprint == t.fingerprint:
		return fingerprint == t.fingerprint
	case t.call.Elem != element.Byte:
		return change == blankMark || change == markOf(t.call.Elem)
	case change == 0 || change&markMask == blankMark:
		return true
	default:
		return picked != nil && slices.ContainsFunc(slices.Concat(picked[:]...), func(own *element.Type) bool { return isSliceOf(own, change) })
	}
}

// onOtherFingerprint is onMismatch, but explains a mark, since the two calls would be described alike.
func (t *task) onOtherFingerprint(a *action, fingerprint uint32) {
	if change, ok := t.typeIn(fingerprint); ok && change&markMask == blankMark {
		t.team.failAll(Notice{Culprit: a.step.Peer, Class: Mismatch, Text: fmt.Sprintf(
			"in collective %d, %s, rank %d sends a layout of other types than rank %d receives; use the same types, in the same order, on all ranks",
			t.seq+1, t.name(), a.step.Peer, t.team.Rank)})
	}
	t.onMismatch(a, fingerprint)
}
