package engine

import (
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/share"
)

// An action is one step in progress. A message that arrives before its receive is held in an action with no task.
type action struct {
	in         *queue // the one that holds it, if any
	prev, next *action
	task       *task
	step       *sched.Step // nil outside a collective
	needs      int32
	role       role // in a routine

	ordinal     ordinal // of a message that came early
	fingerprint uint32  // outside a collective, the ID of the element type
	key         uint64
	wild        uint64 // the bits of key that match anything
	order       uint64 // among the receives that were posted, or the messages that came early
	peer        *peer  // set while the action is under way with one
	buf         []byte // what is sent, or where it is received
	operand     []byte // what a received message is reduced with
	size        int    // of the received message
	done        int
	offer       uint64    // the number of the offer that announced the message; 0 if it came unannounced
	frame       frameKind // what brought an early message, or how a receive will answer its offer
	partial     []byte    // the start of an element whose rest has not arrived

	loan  share.Loan  // of a send
	beats int         // signs that a loan is being read, since its sender sees no bytes move
	note  *share.Note // where a lent message lies
}

func (a *action) prepare(t *task, step *sched.Step) {
	a.task, a.step, a.done, a.offer, a.wild = t, step, 0, 0, 0
}

// bind gives the action its memory and its key, and returns its peer, or nil if it has none in particular.
func (a *action) bind() (m *member) {
	t, rank := a.task, a.task.call.Peer
	if a.step == nil {
		a.buf, a.key, a.fingerprint = t.call.Dst, t.team.messageKey(t.call.Tag), t.call.Elem.ID
		if t.call.Kind == Send {
			a.buf = t.call.Src
		} else if t.call.Tag == AnyTag {
			a.wild = MaxTag
		}
		if t.call.is(aside) {
			a.key ^= asideBit
		}
	} else {
		rank, a.key, a.fingerprint = a.step.Peer, collectiveKey(t.seq, t.round, a.step.Tag), t.fingerprint
		if t.call.mark() != 0 {
			a.fingerprint ^= blankMark ^ markOf(a.picked())
		}
		if a.step.Verb == sched.Send {
			a.buf = t.at(a.step.Src)
		} else {
			a.buf, a.operand = t.at(a.step.Dst), t.at(a.step.Src)
		}
	}
	if rank >= 0 {
		m = &t.team.members[rank]
	}
	if a.sends() {
		a.key |= teamKey(m.slot)
	} else {
		a.key |= teamKey(t.team.slot)
	}
	return m
}

func (a *action) sends() bool {
	return a.task.call.Kind == Send || a.step != nil && a.step.Verb == sched.Send
}

func (a *action) probes() bool { return a.task.call.Kind == Probe || a.task.call.Kind == TryProbe }

// minUncached is the length of a destination that will not stay in the cache anyway. Beside 32 MiB of that, the two kinds
// of store break even at about half as much.
const minUncached = 8 << 20

// bypassesCache reports whether a writes a final part of such a destination. Ordinary stores would first read each line from memory.
func (a *action) bypassesCache() bool {
	return len(a.task.call.Dst) >= minUncached && (a.step == nil || a.step.Dst.Buf == sched.Out && len(a.step.Next) == 0)
}

// wants reports whether a message with this key is for a.
func (a *action) wants(key uint64) bool { return (a.key^key)&^a.wild == 0 }

// absorb takes the next bytes of a message. Those beyond buf are dropped.
func (a *action) absorb(data []byte) {
	if len(a.operand) == 0 {
		if a.done < len(a.buf) {
			copy(a.buf[a.done:], data)
		}
		a.done += len(data)
		return
	}
	size := a.task.plan.reduction.Size
	if have := a.done % size; have > 0 {
		n := min(size-have, len(data))
		a.partial = append(a.partial, data[:n]...)
		a.done, data = a.done+n, data[n:]
		if have+n < size {
			return
		}
		a.reduce(a.done-size, a.partial)
	}
	whole := len(data) - len(data)%size
	a.reduce(a.done, data[:whole])
	a.partial = append(a.partial[:0], data[whole:]...)
	a.done += len(data)
}

func (a *action) reduce(at int, theirs []byte) {
	end := at + len(theirs)
	combineInOrder(a.task.reducer.Combine, a.step.Peer < a.task.team.Rank, a.buf[at:end], a.operand[at:end], theirs)
}
