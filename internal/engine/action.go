package engine

import "github.com/tutti/tutti/internal/sched"

// An action is one step in progress. A message that arrives before its receive is held in an action with no task.
type action struct {
	next  *action // in the one queue that holds it
	task  *task
	step  *sched.Step // nil outside a collective
	needs int32

	fingerprint uint32 // outside a collective, the element type
	key         uint64
	peer        *peer  // set while the action is under way
	buf         []byte // what is sent, or where it is received
	operand     []byte // what a received message is reduced with
	size        int    // of the received message
	done        int
	offer       uint64   // the number of the offer that announced the message; 0 if it came unannounced
	partial     [16]byte // the start of an element whose rest has not arrived
}

func (a *action) prepare(t *task, step *sched.Step) {
	a.task, a.step, a.done, a.offer = t, step, 0, 0
}

// bind points the action at its memory, and returns the rank of its peer.
func (a *action) bind() int {
	t := a.task
	switch {
	case a.step == nil && t.call.Send:
		a.buf = t.call.Src
		return t.call.Peer
	case a.step == nil:
		a.buf = t.call.Dst
		return t.call.Peer
	case a.step.Verb == sched.Send:
		a.buf = t.buffers.at(a.step.Src)
	default:
		a.buf, a.operand = t.buffers.at(a.step.Dst), t.buffers.at(a.step.Src)
	}
	return a.step.Peer
}

func (a *action) sends() bool { return a.task.call.Send || a.step != nil && a.step.Verb == sched.Send }

// absorb takes the next bytes of a message. Those beyond buf are dropped.
func (a *action) absorb(data []byte) {
	if len(a.operand) == 0 {
		if a.done < len(a.buf) {
			copy(a.buf[a.done:], data)
		}
		a.done += len(data)
		return
	}
	size := a.task.plan.reduction.Size // a power of two
	if have := a.done & (size - 1); have > 0 {
		n := copy(a.partial[have:size], data)
		a.done, data = a.done+n, data[n:]
		if have+n < size {
			return
		}
		a.reduce(a.done-size, a.partial[:size])
	}
	whole := len(data) &^ (size - 1)
	a.reduce(a.done, data[:whole])
	if whole < len(data) {
		copy(a.partial[:], data[whole:])
	}
	a.done += len(data)
}

func (a *action) reduce(at int, theirs []byte) {
	end := at + len(theirs)
	a.task.plan.combine(a.peer, a.buf[at:end], a.operand[at:end], theirs)
}

// A queue holds actions in order, without allocating.
type queue struct{ head, tail *action }

func (q *queue) push(a *action) {
	if q.head == nil {
		q.head = a
	} else {
		q.tail.next = a
	}
	q.tail = a
}

// pop removes the first action, which must exist.
func (q *queue) pop() *action {
	a := q.head
	q.head, a.next = a.next, nil
	return a
}

// take removes and returns the first action that fits, or nil.
func (q *queue) take(fits func(*action) bool) *action {
	var before *action
	for a := q.head; a != nil; before, a = a, a.next {
		if !fits(a) {
			continue
		}
		if before == nil {
			return q.pop()
		}
		if before.next, a.next = a.next, nil; q.tail == a {
			q.tail = before
		}
		return a
	}
	return nil
}

func (q *queue) takeKey(key uint64) *action {
	return q.take(func(a *action) bool { return a.key == key })
}

func (q *queue) takeOffer(offer uint64) *action {
	return q.take(func(a *action) bool { return a.offer == offer })
}

func (q *queue) remove(target *action) bool {
	return q.take(func(a *action) bool { return a == target }) != nil
}
