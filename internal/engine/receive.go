package engine

import (
	"errors"
	"math"
)

// minDirectRead is the shortest payload worth a read of its own, straight into its buffer.
const minDirectRead = 4 << 10

var errBadFrame = errors.New("it sent a malformed frame")

// inbound is the receiving half of a peer.
type inbound struct {
	posted    queue // receives that have no message yet, in the order in which they were posted
	early     queue // messages and offers that have no receive yet, in the order of their arrival
	accepting queue // receives whose offer is still to be accepted
	accepted  queue // receives waiting for the data of an offer

	held       int // credit that the peer has spent and not got back
	owed       int // the part of that which may go back
	returnAt   int // how much is worth a frame of its own
	starving   int // short offers in early, which credit would let through
	offersSeen uint64

	// The frame being read.
	gathered [headerSize]byte
	have     int     // bytes in gathered
	filling  *action // where the payload goes
	due      int     // bytes of it still to come
}

func (p *peer) mustReturnCredit() bool { return p.owed >= p.returnAt || p.owed > 0 && p.starving > 0 }

// receive reads frames while a call expects them or, with all, while there are any. It reports whether it read anything.
func (e *Engine) receive(p *peer, all bool) (moved bool) {
	for range framesPerTurn {
		if p.link == nil || e.fault != nil || !all && !p.expectsInput() {
			break
		}
		n, err := e.read(p)
		if err != nil {
			e.linkEnded(p, err)
			return true
		}
		if n == 0 {
			break
		}
		moved = true
		if p.filling != nil && p.due == 0 {
			e.endPayload(p)
			// The next receive must be posted before its message is read, or that would be copied aside.
			e.startReady()
		}
	}
	return moved
}

// read takes what has arrived of the current frame, and returns how many bytes that was.
func (e *Engine) read(p *peer) (int, error) {
	if a := p.filling; p.due >= minDirectRead && len(a.operand) == 0 && a.buf != nil {
		n, err := p.link.Read(a.buf[a.done:][:p.due])
		a.done, p.due = a.done+n, p.due-n
		return n, err
	}
	data, err := p.link.Peek(max(p.due, headerSize))
	if len(data) == 0 {
		return 0, err
	}
	used := 0
	if p.filling == nil {
		used, err = e.readHeader(p, data)
	}
	if n := min(p.due, len(data)-used); n > 0 && e.fault == nil {
		p.filling.absorb(data[used : used+n])
		used, p.due = used+n, p.due-n
	}
	p.link.Discard(used)
	return used, err
}

// readHeader takes from data what it holds of the next header, and returns how many bytes that was.
func (e *Engine) readHeader(p *peer, data []byte) (used int, err error) {
	if p.have == 0 {
		if used = padding(data); len(data) >= used+headerSize {
			return used + headerSize, e.onHeader(p, (*[headerSize]byte)(data[used:]))
		}
	}
	n := copy(p.gathered[p.have:], data[used:])
	if p.have += n; p.have == headerSize {
		p.have, err = 0, e.onHeader(p, &p.gathered)
	}
	return used + n, err
}

// onHeader acts on a frame's header, and says where its payload goes.
func (e *Engine) onHeader(p *peer, encoded *[headerSize]byte) error {
	h, credit := decodeHeader(encoded)
	if p.credit += credit; p.credit > e.limits.window || h.size > math.MaxInt {
		return errBadFrame
	}
	size := int(h.size)
	if h.kind == frameMessage || h.kind == framePush {
		if p.held += cost(size); size > e.limits.eager || p.held > e.limits.window {
			return errBadFrame
		}
	}
	var a *action
	switch h.kind {
	case frameMessage:
		a = e.onMessage(p, h)
	case framePush:
		a = e.onPush(p, h)
	case frameData:
		a = p.accepted.take(func(a *action) bool { return a.offer == h.key && size <= a.size-a.done })
	case frameOffer:
		e.onOffer(p, h)
		return nil
	case frameAccept:
		p.onAccept(h.key)
		return nil
	case frameCredit:
		return nil
	}
	if a == nil {
		return errBadFrame
	}
	p.filling, p.due = a, size
	return nil
}

func (e *Engine) endPayload(p *peer) {
	a := p.filling
	p.filling = nil
	switch {
	case a.task == nil:
	case a.done < a.size:
		p.accepted.push(a)
	default:
		e.finish(a)
	}
}
