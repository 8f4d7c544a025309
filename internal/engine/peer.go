package engine

import (
	"errors"
	"time"

	"github.com/tutti/tutti/internal/heaplink"
	"github.com/tutti/tutti/transport"
)

// A peer is the state of this rank's conversation with another, or with itself.
type peer struct {
	rank   int
	lower  bool           // than this rank
	link   transport.Link // nil before it is made and after it has ended
	dialed bool
	active bool // is in the engine's list
	outbound
	inbound
	departure
}

func (e *Engine) peer(rank int) *peer {
	if p := e.peers[rank]; p != nil {
		return p
	}
	p := &peer{rank: rank, lower: rank < e.Rank}
	p.credit, p.returnAt = e.limits.window, e.limits.window/4
	p.deaf = e.left[rank]
	e.peers[rank] = p
	if rank == e.Rank {
		e.attach(p, heaplink.Loop())
	}
	return p
}

func (e *Engine) attach(p *peer, link transport.Link) {
	p.link, p.dialed = link, true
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
		if !p.dialed {
			p.dialed = true
			e.Network.Connect(p.rank)
		}
		if p.deaf && !p.lastCall {
			p.lastCall = true
			time.AfterFunc(lateLinkWithin, func() { e.Unreachable(p.rank, errors.New("it has gone")) })
		}
	}
}

func (p *peer) needsPolling() bool {
	return p.link != nil && (p.expectsInput() || p.hasOutput())
}

// expectsInput reports whether any call needs something from the peer. If none does, its messages stay in the link,
// where the receive that comes for them can use them without a copy.
func (p *peer) expectsInput() bool {
	return p.posted.head != nil || p.filling != nil && p.filling.task != nil ||
		p.accepted.head != nil || p.unanswered > 0 || p.deaf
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

// forget removes an action from wherever the peer holds it.
func (p *peer) forget(a *action) {
	for _, q := range p.queues() {
		q.remove(a)
	}
	if p.filling == a {
		p.filling = nil
	}
	if p.finishing == a {
		p.finishing = nil
	}
	p.head, p.body = nil, nil
}

func (p *peer) queues() [8]*queue {
	return [...]*queue{&p.posted, &p.accepting, &p.accepted, &p.unsent, &p.steps, &p.offered, &p.starved, &p.streaming}
}
