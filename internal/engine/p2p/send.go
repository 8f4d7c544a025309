package p2p

import (
	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/link/arena"
)

const (
	// maxOffers is how many offers may await an answer from one peer before the user's further sends wait.
	maxOffers = 1 << 16
	// maxAllOffers is the same for those of collectives.
	maxAllOffers = 1 << 18
)

// outbound is the sends to one peer.
type outbound struct {
	messages  list.List[*Request] // the user's, in the order in which they must arrive
	steps     list.List[*Request] // those of collectives and devices, which the user's must not hold up
	pipelined list.List[*Request] // those of long calls, which must not hold up the steps of short ones
	offered   index[*Request]     // waiting for a CTS, by offer
	starved   list.List[*Request] // those of offered that are waiting for credit
	early     list.List[*Request] // those of offered whose early bytes are still to go, oldest first
	streaming list.List[*Request] // accepted ones, which take turns
	control   []header            // frames that need no answer, in any order
	preface   header              // the frameLoan or frameEarly of the last RTS, if it has one
	long      uint                // offers that could have had one
	pongDue   bool
	turn      uint8  // which kind of traffic went last
	earlyTurn bool   // early went last, and not streaming
	offers    uint64 // made so far
}

// Send starts a send to a rank of the job.
func (e *Endpoint) Send(rank int, r *Request) {
	p := e.peer(rank)
	r.peer, r.done, r.early = p, 0, 0
	p.requests++
	switch {
	case r.Offer != 0:
		p.out.streaming.Push(&r.node, r)
	case r.Pipelined:
		p.out.pipelined.Push(&r.node, r)
	case r.Key.isUsers():
		p.out.messages.Push(&r.node, r)
	default:
		p.out.steps.Push(&r.node, r)
	}
	p.flush()
	p.attend()
}

func (p *peer) hasOutput() bool {
	return !p.deaf && (p.conn.writing() || p.hasFrame() || p.bulk.writes && (p.bulk.writing() || p.hasData()))
}

// hasFrame and hasMessage are about the first link.
func (p *peer) hasFrame() bool {
	return p.hasMessage() || p.in.answering.Len() > 0 || p.owesFrame() || len(p.out.control) > 0
}

func (p *peer) hasMessage() bool { return p.canStep() || p.canStart() || !p.bulk.writes && p.hasData() }

func (p *peer) hasData() bool { return p.canPush() || p.out.early.Len()+p.out.streaming.Len() > 0 }

func (p *peer) owesFrame() bool { return p.credit.due() || p.out.pongDue }

func (p *peer) canStep() bool {
	return p.out.steps.Len()+p.out.pipelined.Len() > 0 && p.out.offered.len < maxAllOffers
}

func (p *peer) canStart() bool {
	r := p.out.messages.First()
	return r != nil && p.out.offered.len < maxOffers && (r.Held == nil || !r.Held())
}

func (p *peer) canPush() bool {
	r := p.out.starved.First()
	return r != nil && p.credit.covers(len(r.Buf))
}

// flush writes frames until the link is full, and reports whether it wrote anything.
func (p *peer) flush() (moved bool) {
	c := &p.conn
	for range framesPerTurn {
		if c.link == nil || !p.hasOutput() {
			break
		}
		streamed := p.bulk.writes && p.writeBulk()
		if !c.writing() && (!p.bulk.writes || p.hasFrame() && (!p.bulkIsFree() || !c.unsent())) {
			h := p.nextFrame()
			c.head = p.encode(h, len(c.body))
			if h.kind == frameRTS && p.out.preface.kind != 0 {
				c.prepend(p.out.preface)
			}
		}
		wrote := false
		if c.writing() {
			var err error
			if wrote, err = p.write(c, (*peer).hasMessage); err != nil {
				p.deaf = true // what it sent before is still to be read
				return true
			}
			p.bulk.wanted = p.bulk.wanted || len(c.body) > 0 && !p.bulk.writes
		}
		moved = moved || streamed || wrote
		if (!wrote || c.writing()) && (!streamed || p.bulk.writing()) {
			break
		}
	}
	return moved
}

// write gives a link what it takes of its frame. The last of the frames that follow each other on it is not over
// while the link holds some of it in this process.
func (p *peer) write(c *conn, more func(*peer) bool) (moved bool, err error) {
	n, err := c.write()
	if err != nil {
		return true, err
	}
	p.measure(n)
	drained := c.draining
	c.draining = len(c.head)+len(c.body) == 0 && c.sender != nil && c.final && c.holder != nil && !more(p) && c.unsent()
	if r := c.sender; r != nil && !c.writing() {
		if c.sender = nil; c.final {
			r.finish()
		}
		return true, nil
	}
	return n > 0 || drained && !c.draining, nil
}

// encode returns what goes before a payload. Any frame returns the credit that is owed, and answers a ping.
func (p *peer) encode(h header, payload int) []byte {
	p.out.pongDue = false
	return p.conn.encode(h, p.credit.repay(), payload)
}

// nextFrame returns the header of the most urgent frame, and gives the conn its payload.
func (p *peer) nextFrame() header {
	out := &p.out
	switch {
	case p.switchesToBulk():
		return header{kind: frameBulk}
	case p.in.answering.Len() > 0:
		r := p.in.answering.Pop()
		p.conn.sender, p.conn.final = r, r.answer != frameCTS
		return header{kind: r.answer, key: Key(r.Offer)}
	case len(out.control) > 0:
		h := out.control[len(out.control)-1]
		out.control = out.control[:len(out.control)-1]
		return h
	case !p.hasMessage():
		return header{kind: frameCredit}
	}
	for { // the kinds of traffic take turns, so that none can starve another
		out.turn = (out.turn + 1) % 4
		switch {
		case out.turn == 0 && p.canStep() && out.steps.Len() > 0:
			return p.begin(out.steps.Pop())
		case out.turn == 1 && p.canStart():
			return p.begin(out.messages.Pop())
		case out.turn == 2 && !p.bulk.writes && p.hasData():
			return p.nextData(&p.conn)
		case out.turn == 3 && p.canStep() && out.pipelined.Len() > 0:
			return p.begin(out.pipelined.Pop())
		}
	}
}

// nextData is nextFrame for the data of offers.
func (p *peer) nextData(c *conn) header {
	out := &p.out
	if p.canPush() {
		r := out.starved.First()
		r.dequeue()
		p.pay(c, r)
		return header{kind: framePush, key: Key(r.Offer), size: uint64(len(r.Buf))}
	}
	if out.earlyTurn = out.early.Len() > 0 && (!out.earlyTurn || out.streaming.Len() == 0); out.earlyTurn {
		return p.stream(c, out.early.First())
	}
	return p.stream(c, out.streaming.First())
}

// begin sends a message eagerly if it can, and otherwise offers it.
func (p *peer) begin(r *Request) header {
	h := header{kind: frameEager, key: r.Key, size: uint64(len(r.Buf)), Stamp: r.Stamp}
	var loan arena.Loan
	waits := len(r.Buf) > p.endpoint.eagerLimit || r.Synchronous
	if !r.Direct && (waits || r.Exchanged) {
		loan = p.lend(r.Buf)
	}
	switch {
	case r.Direct:
		h.kind = frameDirectRTS
	case loan.Address != 0:
		h.kind, p.out.preface = frameRTS, header{kind: frameLoan, size: loan.Address, key: Key(loan.Epoch)}
	case waits:
		h.kind, p.out.preface = frameRTS, p.payEarly(r, p.early(len(r.Buf)))
	case !p.credit.covers(len(r.Buf)):
		// It is pushed when credit returns, so that a moment's shortage does not make the sender wait for the receive.
		h.kind = frameStarvedRTS
		p.out.starved.Push(&r.node, r)
	case p.bulk.writes && len(r.Buf) > maxShort:
		h.kind, p.out.preface = frameRTS, p.payEarly(r, len(r.Buf))
	default:
		p.pay(&p.conn, r)
		return h
	}
	p.out.offers++
	r.Offer = p.out.offers
	r.await(&p.out.offered)
	return h
}

// pay makes all of a message the next payload.
func (p *peer) pay(c *conn, r *Request) {
	p.credit.spend(len(r.Buf))
	c.body, c.sender, c.final = r.Buf, r, true
}

// payEarly pays for the start of a message, if any of it may go early, and returns the frame that says so.
func (p *peer) payEarly(r *Request, bytes int) (h header) {
	if r.early = bytes; r.early == 0 {
		return h
	}
	p.credit.spend(r.early)
	p.out.early.Push(&r.node, r)
	if p.needsAnswer(r) {
		h.key = 1
	}
	h.kind, h.size = frameEarly, uint64(r.early)
	return h
}

// needsAnswer reports whether a send by rendezvous must wait for its receive.
func (p *peer) needsAnswer(r *Request) bool {
	return r.early < len(r.Buf) || r.Synchronous || r.Key&collectiveBit == 0 && len(r.Buf) > p.endpoint.eagerLimit
}

// stream makes the next part of a message the payload. Early bytes keep their place in the queue, so that the fragments
// of a call arrive one after another.
func (p *peer) stream(c *conn, r *Request) header {
	offset, end, most := r.done, len(r.Buf), maxPayload
	if offset < r.early {
		end = r.early
	}
	if p.flight.roundTrip > 0 {
		most = maxRemotePayload
	}
	r.done = min(offset+most, end)
	if r.done >= r.early {
		if r.node.Remove(); !p.needsAnswer(r) {
			r.dequeue()
		}
		if r.offers == nil && r.done < len(r.Buf) {
			p.out.streaming.Push(&r.node, r)
		}
	}
	c.body, c.sender, c.final = r.Buf[offset:r.done], r, r.done == len(r.Buf) && r.offers == nil
	return header{kind: frameData, key: Key(r.Offer), size: uint64(len(c.body)), Stamp: Stamp{Fingerprint: uint32(offset / offsetUnit)}}
}

// onCTS acts on the answer to an offer, unless that has been pushed or aborted meanwhile.
func (p *peer) onCTS(h header) error {
	r := p.out.offered.first(h.key)
	switch {
	case r == nil:
	case r.Direct:
		r.dequeue()
		r.Direct = h.kind == frameDirectCTS
		r.finish()
	case h.kind == frameDirectCTS:
		return errBadFrame
	case r.done < r.early:
		r.unfile()
	case h.kind == frameFetched || r.early > 0 && r.done == len(r.Buf):
		switch r.dequeue(); r { // its last frame may still be under way
		case p.conn.sender:
			p.conn.final = true
		case p.bulk.sender:
			p.bulk.final = true
		default:
			r.finish()
		}
	default:
		r.dequeue()
		p.out.streaming.Push(&r.node, r)
	}
	return nil
}
