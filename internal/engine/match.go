package engine

import (
	"fmt"

	"github.com/tutti/tutti/datatype"
)

// post gives a receive the oldest message with its key, or leaves it to wait for one.
func (e *Engine) post(a *action, rank int) {
	p := e.peer(rank)
	a.peer = p
	if early := p.early.takeKey(a.key); early == nil {
		p.posted.push(a)
	} else {
		e.deliver(p, a, early)
		e.flush(p)
	}
	e.attend(p)
}

// deliver hands a receive what has arrived of an early message, and redirects the rest to it.
func (e *Engine) deliver(p *peer, a, early *action) {
	defer e.spare.putEarly(early)
	e.match(a, early.size, early.fingerprint)
	if early.offer != 0 {
		if a.offer = early.offer; early.size <= e.limits.eager {
			p.starving--
		}
		p.accepting.push(a)
		return
	}
	p.owed += cost(early.size)
	a.absorb(early.buf[:early.done])
	if p.filling == early {
		p.filling = a
	} else {
		e.finish(a)
	}
}

func (e *Engine) onMessage(p *peer, h header) *action {
	if a := p.posted.takeKey(h.key); a != nil {
		e.match(a, int(h.size), h.fingerprint)
		p.owed += cost(a.size)
		return a
	}
	early := e.holdEarly(p, h)
	early.buf = e.spare.buffer(early.size)
	return early
}

func (e *Engine) onOffer(p *peer, h header) {
	p.offersSeen++
	a := p.posted.takeKey(h.key)
	if a != nil {
		e.match(a, int(h.size), h.fingerprint)
		p.accepting.push(a)
	} else if a = e.holdEarly(p, h); a.size <= e.limits.eager {
		p.starving++
	}
	a.offer = p.offersSeen
}

// onPush returns where the data of an offer goes, or nil if there is no such offer.
func (e *Engine) onPush(p *peer, h header) *action {
	meant := func(a *action) bool { return h.key != 0 && a.offer == h.key && a.size == int(h.size) && a.done == 0 }
	for _, q := range [...]*queue{&p.accepted, &p.accepting} {
		if a := q.take(meant); a != nil {
			p.owed += cost(a.size)
			return a
		}
	}
	for early := p.early.head; early != nil; early = early.next {
		if meant(early) {
			p.starving--
			early.offer, early.buf = 0, e.spare.buffer(early.size)
			return early
		}
	}
	return nil
}

func (e *Engine) holdEarly(p *peer, h header) *action {
	early := e.spare.early()
	early.key, early.size, early.fingerprint = h.key, int(h.size), h.fingerprint
	p.early.push(early)
	return early
}

// match checks that a message suits its receive. If not, the message is consumed and nothing is written.
func (e *Engine) match(a *action, size int, fingerprint uint32) {
	a.size = size
	if size == len(a.buf) && fingerprint == a.fingerprint {
		return
	}
	t, from := a.task, a.peer.rank
	var err error
	switch sent := datatype.Type(fingerprint); {
	case t.plan != nil:
		e.failMismatch(t, from)
	case sent != t.call.Type && sent != datatype.Uint8 && t.call.Type != datatype.Uint8:
		err = fmt.Errorf("%w: rank %d sent %s with tag %d, and the receive is for %s; use the same type at both ends",
			ErrMismatch, from, sent, t.call.Tag, t.call.Type)
	case size > len(a.buf):
		err = fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d; receive into a longer one",
			ErrTruncated, from, size, t.call.Tag, len(a.buf))
	default:
		return
	}
	if err != nil {
		t.request.record(t, from, err)
	}
	a.buf, a.operand = nil, nil
}
