package plan

import (
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// FingerprintOf adds to the plan's fingerprint what only the call knows: the lengths of its parts, and whether it has mixed layouts.
func (p *Plan) FingerprintOf(c *call.Call) uint32 {
	fingerprint := p.Fingerprint ^ markOfCall(c)
	if p.Listed {
		fingerprint ^= c.List().Hash
	} else if p.Uneven {
		hash := uint64(14695981039346656037) // FNV-1a over words
		for _, part := range c.SharedParts() {
			hash = (hash ^ uint64(len(part))) * 1099511628211
		}
		fingerprint ^= uint32(hash ^ hash>>32)
	}
	return fingerprint
}

// In a collective, a layout of mixed types may meet plain bytes, and any type that lists the same types. No one fingerprint
// can say that. So the call runs as one of bytes, and each message's fingerprint is marked with half of its type's signature.
// A mark's upper half tells it from the difference between two unrelated fingerprints. A blank one suits any type.
const blankMark, markMask = 0x6d1c << 16, 0xffff << 16

func markOf(t *element.Type) uint32 {
	if t == nil || t == element.Byte {
		return blankMark
	}
	return blankMark | (t.Signature^t.Signature>>16)&^markMask
}

// markOfCall returns what the fingerprint of the whole call has. Each message fills in the blank.
func markOfCall(c *call.Call) uint32 {
	if c.Extra == nil || c.Extra.Picked == nil {
		return 0
	}
	return blankMark
}

// A Signature compares a collective in progress with the fingerprints of other ranks.
type Signature struct {
	Fingerprint uint32
	// Call is the plain collective whose own fingerprint that is. If it is nil, only an equal fingerprint agrees.
	Call *call.Call
}

// Of returns the fingerprint of a step's message.
func (s Signature) Of(step *sched.Step) uint32 {
	if s.Call == nil || markOfCall(s.Call) == 0 {
		return s.Fingerprint
	}
	return s.Fingerprint ^ blankMark ^ markOf(s.picked(step))
}

// Admits reports whether a step can take a message whose fingerprint is not its own.
func (s Signature) Admits(step *sched.Step, fingerprint uint32) bool {
	change, ok := s.typeIn(fingerprint)
	if !ok {
		return false
	}
	if own := s.picked(step); markOf(own) != blankMark {
		return change == 0 || change == blankMark || isSliceOf(own, change)
	}
	return s.MayAgree(fingerprint)
}

// MayAgree reports whether another rank's call, with that fingerprint, may be this one.
func (s Signature) MayAgree(fingerprint uint32) bool {
	change, ok := s.typeIn(fingerprint)
	switch {
	case !ok || fingerprint == s.Fingerprint:
		return fingerprint == s.Fingerprint
	case s.Call.Elem != element.Byte:
		return change == blankMark || change == markOf(s.Call.Elem)
	case change == 0 || change&markMask == blankMark:
		return true
	}
	picked := s.Call.Extras().Picked
	return picked != nil && slices.ContainsFunc(slices.Concat(picked[:]...), func(own *element.Type) bool { return isSliceOf(own, change) })
}

// OtherLayout reports whether a fingerprint differs only in that it is of a mixed layout.
func (s Signature) OtherLayout(fingerprint uint32) bool {
	change, ok := s.typeIn(fingerprint)
	return ok && change&markMask == blankMark
}

// picked returns the type that the call's layouts give the message of a step, or nil.
func (s Signature) picked(step *sched.Step) *element.Type {
	r := step.Dst
	if step.Verb == sched.Send {
		r = step.Src
	}
	switch picked := s.Call.Extras().Picked; {
	case picked == nil || len(picked[r.Buf]) == 0 || r.Len == 0:
		return nil
	case len(picked[r.Buf]) == 1:
		return picked[r.Buf][0]
	default:
		return picked[r.Buf][r.Off]
	}
}

// typeIn returns what another rank's type has changed in the fingerprint, if nothing else differs and layouts may be mixed.
func (s Signature) typeIn(fingerprint uint32) (change uint32, ok bool) {
	c := s.Call
	if c == nil || c.Collective.Reduces() || c.Collective == sched.Barrier {
		return 0, false
	}
	return fingerprint ^ s.Fingerprint ^ markOfCall(c) ^ c.Elem.Signature ^ element.Byte.Signature, true
}

// isSliceOf reports whether a change is that of a plain slice of t.
func isSliceOf(t *element.Type, change uint32) bool {
	return t != nil && change == t.Signature^element.Byte.Signature
}
