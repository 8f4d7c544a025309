package engine

import "github.com/tutti/tutti/internal/data/element"

// An errand's message takes its place among the others as it starts, so it overtakes none and any receive can take it.
// Only the data comes later:
//
//   - A send that must be over without a receive waits at the head of the queue until its runner has filled a copy.
//   - Any other is offered. If an errand takes it, the two runners meet, and move the data by messages aside from the user's.
//     If a plain receive does, the runner is asked for a copy.
//   - A receive that meets no runner takes the message into a copy.

// asideBit keeps the messages of runners that have met apart from the user's. No wildcard covers it.
const asideBit = MaxTag + 1

// A part is what a message's call does for an errand. Zero is nothing.
type part uint8

const (
	unfilled part = iota + 1
	meets
	aside
)

func (c *Call) is(p part) bool { return c.Extra != nil && c.Extra.part == p }

// envelope is the state of an errand's send or receive.
type envelope struct {
	Match
	held   *Extra        // of an unfilled send
	filled chan struct{} // closed when that needs its buffer no more
	offer  uint64
}

// A Match says what is left to do for a message. If it is zero, nothing is.
type Match struct {
	// Met says that the other end is a runner too, on this Peer. The message has so many Bytes.
	Met         bool
	Peer, Bytes int
	// Wanted says that a send must call Stream.
	Wanted bool
	// Copy is the message that a receive has taken, or the memory that a send must fill.
	Copy []byte
}

func (r *Runner) beginMessage() {
	e, t, c := r.Team.engine, r.task, r.Call
	c.Extra = &Extra{part: meets}
	short := len(c.Src) <= e.limits.eager && c.Mode != Synchronous
	if c.Kind == Send && c.Peer != NoPeer && (short || c.Mode == Buffered || r.copyFirst) {
		c.Extra.part, r.held, r.filled = unfilled, c.Extra, make(chan struct{})
		if c.Mode != Buffered { // which has a copy of its own
			c.Src = t.borrow(len(c.Src))
			r.Copy = c.Src
		}
	}
	if c.Peer != NoPeer {
		e.history.next().setMessage(r.Team, &c)
	}
	r.startStage(c, nil)
}

// Unfilled returns the memory into which a send must copy its data, if there is any. Filled follows.
func (r *Runner) Unfilled() (memory []byte, ok bool) {
	if r.held == nil {
		return nil, false // the engine may be setting a receive's Copy
	}
	return r.Copy, true
}

// Filled lets the copy go, and waits until the send is over.
func (r *Runner) Filled() (err error) {
	r.Team.engine.locked(func() {
		r.held.part = 0
		r.endMessage()
		err = r.awaitStage()
	})
	return err
}

// endMessage lets go of those that wait for an unfilled send, which has now been filled or given up.
func (r *Runner) endMessage() {
	if r.held == nil {
		return
	}
	r.held = nil
	close(r.filled)
	if e := r.Team.engine; r.Team.fault == nil {
		p := e.peer(r.Team.JobRank(r.Call.Peer))
		e.flush(p)
		e.attend(p)
	}
}

// AwaitMatch waits for the other end of any message but an unfilled one. A receive may then write its buffer.
func (r *Runner) AwaitMatch() (match Match, err error) {
	var runners []*Runner
	r.Team.engine.locked(func() {
		err = r.awaitStage()
		match, runners = r.Match, r.crew.runners
	})
	for _, other := range runners {
		if err == nil && r.Call.Kind == Recv && other.copyFirst && other.filled != nil {
			<-other.filled
		}
	}
	return match, err
}

// onMatch gives an errand's receive a copy to fill, unless it has met a runner.
func (r *Runner) onMatch(a *action, from, bytes int) {
	r.Peer, r.Bytes = from, bytes
	if !r.Met {
		r.Copy = r.task.borrow(bytes)
	}
	a.buf = r.Copy
}

// onTaken acts on the answer of a runner to an errand's offer.
func (r *Runner) onTaken(offer uint64) {
	r.Met, r.Peer, r.Bytes, r.offer = true, r.Call.Peer, len(r.Call.Src), offer
}

// onAccepted acts on the answer of a plain receive. The action stays out of all queues until Stream.
func (r *Runner) onAccepted() {
	r.Wanted = true
	r.wake()
}

// Stream sends the data that a plain receive wants.
func (r *Runner) Stream(data []byte) error {
	return r.locked(func() error {
		e, a := r.Team.engine, &r.task.actions[0]
		p := a.peer
		a.buf, r.standIn.pending = data, 1
		p.streaming.push(a)
		e.flush(p)
		e.attend(p)
		return r.awaitStage()
	})
}

// Say sends to the runner that this one has met.
func (r *Runner) Say(data []byte) error { return r.talk(Call{Kind: Send, Src: data}) }

// Hear receives from the runner that this one has met.
func (r *Runner) Hear(buf []byte) error { return r.talk(Call{Kind: Recv, Dst: buf}) }

func (r *Runner) talk(c Call) error {
	// Each end numbers its own offers, so the tag also says whose it was.
	tag := r.offer << 1
	if c.Kind != r.Call.Kind {
		tag++
	}
	c.Peer, c.Tag, c.Elem, c.Extra = r.Peer, int(tag&MaxTag), element.Byte, &Extra{part: aside}
	return r.locked(func() error {
		r.startStage(c, nil)
		return r.awaitStage()
	})
}

// canWithdraw reports whether the errand's task is still the send or receive that it began as.
func (r *Runner) canWithdraw() bool { return len(r.task.actions) > 0 && !r.task.call.is(aside) }
