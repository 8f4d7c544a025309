package engine

import "github.com/tutti/tutti/internal/share"

// framesPerTurn bounds the work on one link before the others, and the caller's context, get a look.
const framesPerTurn = 16

// outbound is the sending half of a peer.
type outbound struct {
	unsent    queue    // the user's messages, in the order in which they must arrive
	steps     queue    // messages of collectives and errands, which must not be held up by those
	offered   queue    // long messages waiting to be accepted
	starved   queue    // short messages that were offered for lack of credit
	streaming queue    // accepted messages, which take turns
	notices   []header // frames that need no answer, in any order

	near       bool // the link goes through memory
	reach      reach
	turn       uint8 // which of unsent, steps and streaming went last
	credit     int
	offers     uint64 // made so far
	unanswered int    // in offered and starved

	// The frame being written.
	head, body []byte
	finishing  *action // the send, or the receive of a loan, that it completes
	note       share.Note
	encoded    [paddedSize]byte
}

func (e *Engine) send(a *action, to *member) {
	if to.closed && a.step == nil {
		e.failClosed(a, a.task.call.Peer)
		return
	}
	if !a.task.call.is(aside) { // the offer has stood for it
		e.countSent(to.job, len(a.buf))
	}
	p := e.peer(int(to.job))
	a.peer = p
	if a.step == nil && !a.task.call.is(aside) {
		p.unsent.push(a)
	} else {
		p.steps.push(a)
	}
	e.flush(p)
	e.attend(p)
}

func (p *peer) hasOutput() bool {
	return !p.deaf && (len(p.head)+len(p.body) > 0 || p.hasMessage() || p.answering.head != nil ||
		p.mustReturnCredit() || len(p.notices) > 0)
}

func (p *peer) hasMessage() bool {
	return p.canStep() || p.canPush() || p.canStart() || p.streaming.head != nil
}

func (p *peer) canStep() bool { return p.steps.head != nil && p.unanswered < maxAllOffers }

func (p *peer) canStart() bool {
	return p.unsent.head != nil && p.unanswered < maxOffers && !p.unsent.head.task.call.is(unfilled)
}

func (p *peer) canPush() bool {
	return p.starved.head != nil && cost(len(p.starved.head.buf)) <= p.credit
}

// flush writes frames until the link is full, and reports whether it wrote anything.
func (e *Engine) flush(p *peer) (moved bool) {
	for range framesPerTurn {
		if p.link == nil || e.fault != nil || !p.hasOutput() {
			break
		}
		if len(p.head)+len(p.body) == 0 {
			e.nextFrame(p)
		}
		n, err := p.link.Write(p.head, p.body)
		if err != nil {
			p.deaf = true // what it sent before is still to be read
			return true
		}
		moved = moved || n > 0
		if !p.wrote(n) {
			break
		}
		if a := p.finishing; a != nil {
			p.finishing = nil
			e.finish(a)
		}
	}
	return moved
}

// wrote moves past n bytes of the frame, and reports whether that was all of it.
func (p *peer) wrote(n int) bool {
	if n == len(p.head)+len(p.body) {
		p.head, p.body = nil, nil
		return true
	}
	fromHead := min(n, len(p.head))
	p.head, p.body = p.head[fromHead:], p.body[n-fromHead:]
	return false
}

// nextFrame picks the most urgent frame.
func (e *Engine) nextFrame(p *peer) {
	h := header{kind: frameCredit}
	switch {
	case p.answering.head != nil:
		a := p.answering.pop()
		h = (header{kind: a.frame, key: a.offer})
		if a.frame == frameTaken {
			p.finishing = a
		} else {
			p.accepted.push(a)
		}
	case len(p.notices) > 0:
		h = pop(&p.notices)
	case p.hasMessage():
		h = e.nextInTurn(p)
	}
	p.head = p.encode(h, len(p.body))
}

// nextInTurn serves the three kinds of traffic in turn, so that none can starve another.
func (e *Engine) nextInTurn(p *peer) header {
	for {
		p.turn = (p.turn + 1) % 3
		switch {
		case p.turn == 0 && p.canStep():
			return e.begin(p, p.steps.pop())
		case p.turn == 1 && p.canPush():
			return p.push(p.starved.pop())
		case p.turn == 1 && p.canStart():
			return e.begin(p, p.unsent.pop())
		case p.turn == 2 && p.streaming.head != nil:
			return p.stream(p.streaming.pop())
		}
	}
}

// begin sends a message whole if it can, and otherwise offers it.
func (e *Engine) begin(p *peer, a *action) header {
	h := header{kind: frameMessage, key: a.key, size: uint64(len(a.buf)), stamp: stamp{a.fingerprint, a.task.ordinal}}
	switch short := len(a.buf) <= e.limits.eager && a.task.call.Mode != Synchronous; {
	case a.task.call.is(meets):
		h.kind = frameMeet
		p.offered.push(a)
	case e.lend(p, a):
		h.kind = frameLoan
		p.offered.push(a)
	case !short:
		h.kind = frameOffer
		p.offered.push(a)
	case cost(len(a.buf)) > p.credit:
		h.kind = frameStarved
		p.starved.push(a)
	default:
		p.pay(a)
		return h
	}
	p.offers++
	p.unanswered++
	a.offer = p.offers
	return h
}

// push sends a short message that was offered, now that it can be paid for.
func (p *peer) push(a *action) header {
	p.unanswered--
	p.pay(a)
	return header{kind: framePush, key: a.offer, size: uint64(len(a.buf))}
}

// stream makes the next part of an accepted message the payload.
func (p *peer) stream(a *action) header {
	p.body = a.buf[a.done:min(a.done+maxPayload, len(a.buf))]
	a.done += len(p.body)
	if a.done < len(a.buf) {
		p.streaming.push(a)
	} else {
		p.finishing = a
	}
	return header{kind: frameData, key: a.offer, size: uint64(len(p.body))}
}

// unsend takes back a message whose frame is next, if none of it has been written. The frame's credit still goes.
func (p *peer) unsend(a *action) bool {
	if p.finishing != a || a.offer != 0 || len(p.head) < headerSize {
		return false
	}
	encoded := (*[headerSize]byte)(p.encoded[paddedSize-headerSize:])
	_, credit := decodeHeader(encoded)
	header{kind: frameCredit}.encode(encoded, credit)
	p.credit, p.body, p.finishing = p.credit+cost(len(a.buf)), nil, nil
	return true
}

// encode returns what goes before a payload. It carries the credit that is owed.
func (p *peer) encode(h header, payload int) []byte {
	head := p.encoded[paddedSize-headerSize:]
	h.encode((*[headerSize]byte)(head), p.owed)
	p.held, p.owed, p.pongDue = p.held-p.owed, 0, false
	if payload >= minPadded && !p.near {
		return p.encoded[:]
	}
	return head
}

// pay makes all of a message the next payload.
func (p *peer) pay(a *action) {
	p.credit -= cost(len(a.buf))
	p.body, p.finishing = a.buf, a
}

// onAccept starts the data of an offer and returns its send, or nil if that has been pushed or abandoned meanwhile.
func (p *peer) onAccept(offer uint64) *action {
	a := p.offered.takeOffer(offer)
	if a == nil {
		a = p.starved.takeOffer(offer)
	}
	if a != nil {
		p.unanswered--
		a.endLoan()
		if a.task.call.is(meets) {
			a.task.runner.onAccepted()
		} else {
			p.streaming.push(a)
		}
	}
	return a
}
