package engine

// framesPerTurn bounds the work on one link before the others, and the caller's context, get a look.
const framesPerTurn = 16

// outbound is the sending half of a peer.
type outbound struct {
	unsent    queue // the user's messages, in the order in which they must arrive
	steps     queue // messages of collectives, which must not be held up by those
	offered   queue // long messages waiting to be accepted
	starved   queue // short messages that were offered for lack of credit
	streaming queue // accepted messages, which take turns

	turn       uint8 // which of unsent, steps and streaming went last
	credit     int
	offers     uint64 // made so far
	unanswered int    // in offered and starved

	// The frame being written.
	head, body []byte
	finishing  *action // the send that it completes
	encoded    [paddedSize]byte
}

func (e *Engine) send(a *action, rank int) {
	p := e.peer(rank)
	a.peer = p
	if a.step == nil {
		p.unsent.push(a)
	} else {
		p.steps.push(a)
	}
	e.flush(p)
	e.attend(p)
}

func (p *peer) hasOutput() bool {
	return !p.deaf && (len(p.head)+len(p.body) > 0 || p.hasMessage() || p.accepting.head != nil || p.mustReturnCredit())
}

func (p *peer) hasMessage() bool {
	return p.steps.head != nil || p.canPush() || p.canStart() || p.streaming.head != nil
}

func (p *peer) canStart() bool { return p.unsent.head != nil && p.unanswered < maxOffers }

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
	case p.accepting.head != nil:
		a := p.accepting.pop()
		p.accepted.push(a)
		h = header{kind: frameAccept, key: a.offer}
	case p.hasMessage():
		h = e.nextInTurn(p)
	}
	p.head = e.encode(p, h, len(p.body))
}

// nextInTurn serves the three kinds of traffic in turn, so that none can starve another.
func (e *Engine) nextInTurn(p *peer) header {
	for {
		switch p.turn = (p.turn + 1) % 3; {
		case p.turn == 0 && p.steps.head != nil:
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
	h := header{kind: frameMessage, key: a.key, size: uint64(len(a.buf)), fingerprint: a.fingerprint}
	short := len(a.buf) <= e.limits.eager
	if short && cost(len(a.buf)) <= p.credit {
		p.pay(a)
		return h
	}
	p.offers++
	p.unanswered++
	if a.offer, h.kind = p.offers, frameOffer; short {
		p.starved.push(a)
	} else {
		p.offered.push(a)
	}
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
	if a.done += len(p.body); a.done < len(a.buf) {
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
func (e *Engine) encode(p *peer, h header, payload int) []byte {
	head := p.encoded[paddedSize-headerSize:]
	h.encode((*[headerSize]byte)(head), p.owed)
	p.held, p.owed = p.held-p.owed, 0
	if payload >= minPadded && !e.Shared {
		return p.encoded[:]
	}
	return head
}

// pay makes all of a message the next payload.
func (p *peer) pay(a *action) {
	p.credit -= cost(len(a.buf))
	p.body, p.finishing = a.buf, a
}

// onAccept starts the data of an offer, unless that has been pushed meanwhile.
func (p *peer) onAccept(offer uint64) {
	a := p.offered.takeOffer(offer)
	if a == nil {
		a = p.starved.takeOffer(offer)
	}
	if a != nil {
		p.unanswered--
		p.streaming.push(a)
	}
}
