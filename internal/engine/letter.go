package engine

import "github.com/tutti/tutti/internal/sched"

// A role is what an action does for a routine. Zero is none.
type role uint8

const (
	takesTurn role = iota + 1
	sends
	receives
	fetches // receives a message of any length
	watches
	spoilt // its message was not the one for it, so it never finishes; in a schedule too
)

// A letter is the action for one of a routine's messages, with the step that a schedule would have given it.
type letter struct {
	action
	own sched.Step
}

// An Arrival is a message that a routine has fetched or watched for.
type Arrival struct {
	From, Bytes int
	Data        []byte // if it was fetched
}

// Send sends data to another rank. The next turn does not wait for that.
func (p *Post) Send(to, tag int, data []byte) { p.begin(sends, to, tag, data) }

// Recv receives a message that is exactly as long as buf.
func (p *Post) Recv(from, tag int, buf []byte) { p.begin(receives, from, tag, buf) }

// Fetch receives a message of any length into working memory. [Post.Arrivals] has it in the next turn.
func (p *Post) Fetch(from, tag int) { p.begin(fetches, from, tag, nil) }

// Arrivals returns what has been fetched or seen since it was last called. That is valid until the turn ends.
func (p *Post) Arrivals() []Arrival {
	arrivals := p.arrivals
	p.arrivals = p.arrivals[:0]
	return arrivals
}

func (p *Post) begin(r role, rank, tag int, buf []byte) *action {
	t := p.task
	if len(p.idle) == 0 {
		l := new(letter)
		l.step = &l.own
		p.letters, p.idle = append(p.letters, l), append(p.idle, &l.action)
	}
	a := pop(&p.idle)
	a.prepare(t, a.step)
	a.role, a.buf, a.fingerprint = r, buf, p.fingerprint
	a.step.Verb, a.step.Peer = sched.Recv, rank
	slot := t.team.slot
	if r == sends {
		a.step.Verb, slot = sched.Send, t.team.members[rank].slot
	} else if r != watches {
		p.awaited++
	}
	a.key = teamKey(slot) | collectiveKey(t.seq, t.round, uint32(tag))
	t.left++
	t.team.engine.ready.push(a)
	return a
}

func (p *Post) start(a *action) {
	switch team := p.task.team; a.role {
	case takesTurn:
		p.takeTurn()
	case sends:
		team.engine.send(a, &team.members[a.step.Peer])
	case watches:
		p.startWatching(a)
	default:
		team.engine.post(a, &team.members[a.step.Peer])
	}
}

// fetch gives a matched action memory for its message.
func (p *Post) fetch(a *action) {
	if !FitsInMemory(int64(a.size)) {
		p.Fail(TooMuch(int64(a.size)))
		return
	}
	a.buf = p.Memory(a.size)
	p.arrivals = append(p.arrivals, Arrival{From: a.step.Peer, Bytes: a.size, Data: a.buf})
}

func (p *Post) finish(a *action) {
	p.task.left--
	p.idle = append(p.idle, a)
	if a.role != sends {
		p.awaited--
	}
	p.advance(a.role != sends)
}
