package engine

// framesPerTurn bounds the work on one link before the others, and the caller's context, get a look.
const framesPerTurn = 16

// outbound is the sending half of a peer.
type outbound struct {
	unsent    queue // in the order in which they must arrive
	offered   queue // long messages waiting to be accepted
	starved   queue // short messages that were offered for lack of credit
	streaming queue // accepted messages, which take turns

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
	p.unsent.push(a)
	e.flush(p)
	e.attend(p)
}

func (p *peer) hasOutput() bool {
	return !p.deaf && (len(p.head)+len(p.body) > 0 || p.canStart() || p.accepting.head != nil ||
		p.streaming.head != nil || p.canPush() || p.owed >= p.returnAt)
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

// nextFrame picks the most urgent frame. Short ones go before the next part of a long message.
func (e *Engine) nextFrame(p *peer) {
	h := header{kind: frameCredit}
	switch {
	case p.accepting.head != nil:
		a := p.accepting.pop()
		p.accepted.push(a)
		h = header{kind: frameAccept, key: a.offer}
	case p.canPush():
		a := p.starved.pop()
		p.unanswered--
		p.pay(a)
		h = header{kind: framePush, key: a.offer, size: uint64(len(a.buf))}
	case p.canStart():
		a := p.unsent.pop()
		h = header{kind: frameMessage, key: a.key, size: uint64(len(a.buf)), fingerprint: a.fingerprint}
		if short := len(a.buf) <= e.limits.eager; short && cost(len(a.buf)) <= p.credit {
			p.pay(a)
		} else {
			h.kind = frameOffer
			p.offer(a, short)
		}
	case p.streaming.head != nil:
		a := p.streaming.pop()
		p.body = a.buf[a.done:min(a.done+maxPayload, len(a.buf))]
		if a.done += len(p.body); a.done < len(a.buf) {
			p.streaming.push(a)
		} else {
			p.finishing = a
		}
		h = header{kind: frameData, key: a.offer, size: uint64(len(p.body))}
	}
	p.head = e.encode(p, h, len(p.body))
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

func (p *peer) offer(a *action, short bool) {
	p.offers++
	p.unanswered++
	if a.offer = p.offers; short {
		p.starved.push(a)
	} else {
		p.offered.push(a)
	}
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
