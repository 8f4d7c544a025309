package engine

import (
	"errors"
	"math"
	"time"

	"github.com/tutti/tutti/internal/base/sys"

	"github.com/tutti/tutti/internal/share"
)

// minDirectRead is the shortest payload worth a read of its own, straight into its buffer.
const minDirectRead = 4 << 10

var errBadFrame = errors.New("it sent a malformed frame")

// inbound is the receiving half of a peer.
type inbound struct {
	posted    queue // receives that have no message yet, in the order in which they were posted
	early     queue // messages and offers that have no receive yet, in the order of their arrival
	answering queue // receives whose offer is still to be answered
	accepted  queue // receives waiting for the data of an offer
	borrowing queue // receives that read their message in place, one after another

	view     share.View // of the first of those
	viewing  bool
	reported time.Time // when the peer was last told that they are being read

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
	sink     action  // takes a payload that nobody wants
}

func (p *peer) answer(a *action, with frameKind) {
	a.frame = with
	p.answering.push(a)
}

// discard returns the action for a paid message that nobody wants.
func (p *peer) discard(size int) *action {
	p.owed += cost(size)
	return &p.sink
}

func (p *peer) mustReturnCredit() bool {
	return p.owed >= p.returnAt || p.owed > 0 && p.starving > 0 || p.pongDue
}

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
		moved, p.stirred = true, true
		if p.filling != nil && p.due == 0 {
			e.endPayload(p)
		}
		// The next receive must be posted before its message is read, or that would be copied aside.
		e.startReady()
	}
	return moved
}

// read takes what has arrived of the current frame, and returns how many bytes that was.
func (e *Engine) read(p *peer) (int, error) {
	if a := p.filling; p.due >= minDirectRead && len(a.operand) == 0 && a.buf != nil {
		n, err := p.readInto(a.buf[a.done:][:p.due], a.task != nil && a.bypassesCache())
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

func (p *peer) readInto(dst []byte, uncached bool) (int, error) {
	if !uncached || !p.near { // a socket's bytes would be copied twice
		return p.link.Read(dst)
	}
	data, err := p.link.Peek(len(dst))
	n := min(len(data), len(dst))
	sys.Stream(dst, data[:n])
	p.link.Discard(n)
	return n, err
}

// readHeader takes from data what it holds of the next header, and returns how many bytes that was.
func (e *Engine) readHeader(p *peer, data []byte) (used int, err error) {
	if p.have == 0 {
		used = padding(data)
		if len(data) >= used+headerSize {
			return used + headerSize, e.onHeader(p, (*[headerSize]byte)(data[used:]))
		}
	}
	n := copy(p.gathered[p.have:], data[used:])
	p.have += n
	if p.have == headerSize {
		p.have, err = 0, e.onHeader(p, &p.gathered)
	}
	return used + n, err
}

// onHeader acts on a frame's header, and says where its payload goes.
func (e *Engine) onHeader(p *peer, encoded *[headerSize]byte) error {
	h, credit := decodeHeader(encoded)
	p.credit += credit
	if p.credit > e.limits.window || h.size > math.MaxInt || p.early.len >= maxEarly {
		return errBadFrame
	}
	size := int(h.size)
	if h.kind == frameMessage || h.kind == framePush {
		p.held += cost(size)
		if size > e.limits.eager || p.held > e.limits.window {
			return errBadFrame
		}
	}
	if (h.kind == framePush || h.kind == frameData) && (h.key == 0 || h.key > p.offersSeen) {
		return errBadFrame
	}
	switch h.kind {
	case frameMessage:
		p.filling, p.due = e.onMessage(p, h), size
	case framePush:
		p.filling, p.due = e.onPush(p, h), size
	case frameData:
		return p.onData(h.key, size)
	case frameOffer, frameStarved, frameMeet:
		e.onOffer(p, e.newEarly(h))
	case frameLoan:
		if !p.near {
			return errBadFrame // its note would name a process of this host
		}
		early := e.newEarly(h)
		if early.note == nil {
			early.note = new(share.Note)
		}
		early.buf = early.note[:]
		p.filling, p.due = early, share.NoteSize
	case frameAccept:
		p.onAccept(h.key)
	case frameDeclined:
		e.onDeclined(p, h.key)
	case frameReading:
		p.onReading(h.key)
	case frameTaken:
		e.onTaken(p, h.key)
	case frameClosed:
		if t := e.teams[slotOf(h.key)]; t != nil {
			t.hear(News{Kind: Closed, Rank: p.rank, Seq: h.size})
		}
	case framePing:
		p.pongDue = true
	case frameCredit:
	default:
		return errBadFrame
	}
	return nil
}

func (p *peer) onData(offer uint64, size int) error {
	if size > maxPayload {
		return errBadFrame
	}
	a := p.accepted.takeOffer(offer)
	if a == nil {
		a = &p.sink // its team has ended
	} else if size > a.size-a.done {
		p.accepted.push(a)
		return errBadFrame
	}
	p.filling, p.due = a, size
	return nil
}

func (e *Engine) endPayload(p *peer) {
	a := p.filling
	p.filling = nil
	switch {
	case a.task == nil && a.frame == frameLoan:
		e.onOffer(p, a)
	case a.task == nil:
		p.sink.done = 0
	case a.done < a.size:
		p.accepted.push(a)
	default:
		e.finish(a)
	}
}
