package engine

import (
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

// A role is what a step does outside a schedule. Zero is none.
type role uint8

const (
	takesTurn role = iota + 1
	sends
	receives
	fetches // receives a message of any length
	watches
	sendsKey    // for a negotiator
	receivesKey // likewise
	spoilt      // its message was not the one for it, so it never ends; in a schedule too
)

// A mailbox is an operation's state for [call.Mailbox].
type mailbox struct {
	letters    []*letter // all that it has made, of which those in free are not in use
	free       []*step
	watcher    *step
	receiptTag int
	wanted     int // how many arrivals the next turn waits for, or 0
	arrivals   []call.Arrival
}

// A letter is the step for one of an operation's messages, with what a schedule would have said of it.
type letter struct {
	step
	own sched.Step
}

func (o *operation) Send(to, tag int, data []byte)  { o.post(sends, to, tag, data) }
func (o *operation) Recv(from, tag int, buf []byte) { o.post(receives, from, tag, buf) }
func (o *operation) Fetch(from, tag int)            { o.post(fetches, from, tag, nil) }

func (o *operation) Watch(tag, receiptTag int) {
	o.watcher, o.receiptTag = o.post(watches, call.AnyPeer, tag, nil), receiptTag
}

func (o *operation) Await(n int) {
	if n > len(o.arrivals) {
		o.wanted = n
		o.awaited++
	}
}

func (o *operation) EndWatch() {
	o.engine.endpoint.Abort(&o.watcher.Request)
	o.free, o.watcher = append(o.free, o.watcher), nil
	o.task.left--
}

func (o *operation) Arrivals() []call.Arrival {
	arrivals := o.arrivals
	o.arrivals = o.arrivals[:0]
	return arrivals
}

func (o *operation) post(r role, rank, tag int, buf []byte) *step {
	t := o.task
	if len(o.free) == 0 {
		l := new(letter)
		l.step.step = &l.own
		o.letters, o.free = append(o.letters, l), append(o.free, &l.step)
	}
	s := o.free[len(o.free)-1]
	o.free = o.free[:len(o.free)-1]
	s.prepare(t, s.step)
	s.role, s.Buf, s.Stamp, s.Watch = r, buf, p2p.Stamp{Fingerprint: t.signature.Fingerprint, Ordinal: t.ordinal}, r == watches
	s.step.Verb, s.step.Peer = sched.Recv, rank
	if r == sends {
		s.step.Verb = sched.Send
	} else if r != watches {
		o.awaited++
	}
	// A child's schedule counts its tags up from 0, so these count down.
	s.Key = p2p.CollectiveKey(t.seq, t.round, p2p.MaxStepTag-uint32(tag))
	s.address(rank)
	t.left++
	o.engine.executor.push(s)
	return s
}

func (o *operation) start(s *step) {
	switch c := o.task.comm; s.role {
	case takesTurn:
		o.takeTurn(false)
	case sends:
		s.send(s.step.Peer)
	case watches:
		s.receive(p2p.AnySource)
		o.engine.liveness.doubt(c)
	default:
		s.receive(c.JobRank(s.step.Peer))
	}
}

// fetch gives a matched step memory for its message.
func (o *operation) fetch(s *step, size int) {
	if !call.FitsInMemory(int64(size)) {
		o.Fail(call.TooMuch(int64(size)))
		return
	}
	s.Buf = o.Memory(size)
	o.arrivals = append(o.arrivals, call.Arrival{From: s.step.Peer, Bytes: size, Data: s.Buf})
}

// see notes a message that the watch is for.
func (o *operation) see(v *p2p.Envelope) {
	t := o.task
	from := t.comm.rankOf(v.Source)
	switch {
	case from == call.NoPeer: // it is stale, from a communicator that had this context id
		return
	case v.Fingerprint != t.signature.Fingerprint:
		o.engine.monitor.dispute(t.comm, from, t.seq, t.round, v.Fingerprint)
		return
	case o.receiptTag != call.NoReceipt:
		o.Send(from, o.receiptTag, nil)
	}
	o.arrivals = append(o.arrivals, call.Arrival{From: from, Bytes: v.Size})
	if len(o.arrivals) == o.wanted {
		o.wanted = 0
		o.onAwaitedDone()
	}
}

func (o *operation) onLetterDone(s *step) {
	o.task.left--
	o.free = append(o.free, s)
	if s.role == sends {
		o.endIfDone()
	} else {
		o.onAwaitedDone()
	}
}
