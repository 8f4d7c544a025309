package engine

import (
	"bytes"
	"errors"
	"time"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/transport"
)

// A peer is the state of this rank's conversation with another, or with itself.
type peer struct {
	rank      int            // in the job
	link      transport.Link // nil before it is made and after it has ended
	dialed    bool
	pumped    bool   // as its link says
	active    bool   // is in the engine's list
	listening *queue // the engine's
	outbound
	inbound
	departure
	quiet
}

func (e *Engine) peer(rank int) *peer {
	if p := e.peers[rank]; p != nil {
		return p
	}
	p := &peer{rank: rank, listening: &e.listening}
	p.credit, p.returnAt = e.limits.window, e.limits.window/4
	p.deaf = e.left[rank]
	p.near = e.near(e.Rank, rank)
	if p.near {
		p.reach = reachRegistered
	}
	e.peers[rank] = p
	if rank == e.Rank {
		e.attach(p, heaplink.Loop())
	}
	return p
}

func (e *Engine) attach(p *peer, link transport.Link) {
	p.link, p.dialed, p.stirred, e.newLink = link, true, true, true
	p.pumped = link.Pumped()
	e.pumped = e.pumped || p.pumped
	e.linked = append(e.linked, p)
}

// attend sees to it that whatever is outstanding with p will be done, or will fail.
func (e *Engine) attend(p *peer) {
	switch {
	case p.link != nil:
		if !p.active && p.needsPolling() {
			p.active = true
			e.active = append(e.active, p)
		}
	case p.ended != nil:
		e.giveUpOn(p)
	case p.anyAction() != nil:
		// A receiver connects too: a link is how it learns of its peer's death if nobody else tells it.
		e.connect(p)
	}
}

func (e *Engine) connect(p *peer) {
	if !p.dialed {
		p.dialed = true
		e.Network.Connect(p.rank)
	}
	if p.deaf && !p.lastCall {
		p.lastCall = true
		time.AfterFunc(lateLinkWithin, func() { e.Unreachable(p.rank, errors.New("it has gone")) })
	}
}

func (p *peer) needsPolling() bool {
	return p.link != nil && (p.expectsInput() || p.hasOutput() || p.borrowing.head != nil)
}

// expectsInput reports whether any call needs something from the peer. If none does, its messages stay in the link,
// where the receive that comes for them can use them without a copy.
func (p *peer) expectsInput() bool {
	return p.posted.head != nil || p.filling != nil && p.filling.task != nil ||
		p.accepted.head != nil || p.unanswered > 0 || p.deaf || p.listening.head != nil
}

// anyAction returns one of the actions that depend on the peer, or nil.
func (p *peer) anyAction() *action {
	for _, q := range p.queues() {
		if q.head != nil {
			return q.head
		}
	}
	if p.filling != nil && p.filling.task != nil {
		return p.filling
	}
	return p.finishing
}

// abandon takes out the actions that fit, wherever the peer holds them, and lets go of their memory.
// Frames that are under way for them go on, so that the link stays of use to others.
func (p *peer) abandon(fits func(*action) bool) (gone queue) {
	if a := p.borrowing.head; a != nil && fits(a) {
		p.endBorrowing()
	}
	for _, q := range p.queues() {
		if n := q.takeAll(&gone, fits); q == &p.offered || q == &p.starved {
			p.unanswered -= n
		}
	}
	if a := p.filling; a != nil && a.task != nil && fits(a) {
		p.filling = &p.sink
		gone.push(a)
	}
	if a := p.finishing; a != nil && fits(a) {
		p.finishing = nil
		gone.push(a)
	}
	if gone.head != nil {
		p.body = bytes.Clone(p.body)
	}
	for a := gone.head; a != nil; a = a.next {
		a.endLoan()
	}
	return gone
}

func (p *peer) queues() [9]*queue {
	return [...]*queue{&p.posted, &p.answering, &p.accepted, &p.borrowing, &p.unsent, &p.steps, &p.offered, &p.starved, &p.streaming}
}
