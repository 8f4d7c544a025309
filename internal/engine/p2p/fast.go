package p2p

import "context"

// The fast path moves an eager message straight between a link and the caller's buffer, with no request.
// It keeps the order of messages only if the endpoint was [Endpoint.Quiet] as the call began.

// A Result says how far the fast path got with a message.
type Result uint8

// The results.
const (
	NotBegun Result = iota
	Begun           // [Endpoint.Resume] must follow, before anything else uses the endpoint
	Finished
)

// A Reduction combines a received message with Operand. Combine takes whole elements of Size bytes.
type Reduction struct {
	Operand     []byte
	Combine     func(dst, a, b []byte)
	Size        int
	TheirsFirst bool
}

// Apply reduces the part of a message that starts at an offset into the same part of dst.
func (r *Reduction) Apply(dst []byte, offset int, theirs []byte) {
	end := offset + len(theirs)
	a, b := r.Operand[offset:end], theirs
	if r.TheirsFirst {
		a, b = b, a
	}
	r.Combine(dst[offset:end], a, b)
}

// Quiet reports whether all requests, if there are any, are receives that have no message yet.
func (e *Endpoint) Quiet() bool {
	for _, p := range e.active {
		if p.requests > p.queues.posts() || p.hasOutput() {
			return false
		}
	}
	return true
}

// canSendNow reports whether an eager message to a peer, which may be nil, can begin at once.
func (p *peer) canSendNow(size int) bool {
	return p != nil && p.conn.link != nil && !p.deaf && !p.conn.writing() && size <= p.endpoint.eagerLimit && p.credit.covers(size) &&
		(size <= maxShort || !p.bulk.writes)
}

// SendNow writes an eager message, if it can begin at once.
func (e *Endpoint) SendNow(rank int, key Key, stamp Stamp, data []byte) Result {
	p := e.peers[rank]
	if !p.canSendNow(len(data)) {
		return NotBegun
	}
	p.credit.spend(len(data))
	head := p.encode(header{kind: frameEager, size: uint64(len(data)), key: key, Stamp: stamp}, len(data))
	n, err := p.conn.link.Write(head, data)
	if n == len(head)+len(data) {
		if !p.conn.unsent() {
			return Finished
		}
		p.conn.draining = true
	}
	p.conn.head, p.conn.body, p.deaf = head, data, err != nil
	p.conn.wrote(n)
	return Begun
}

// RecvNow reads a message into dst, if the next frame from a rank is exactly that and ctx has not ended.
// With spin, it waits a little for the frame. reduction may be nil.
func (e *Endpoint) RecvNow(ctx context.Context, rank int, key Key, stamp Stamp, dst []byte, reduction *Reduction, spin bool) Result {
	p := e.peers[rank]
	if p == nil || p.conn.link == nil || p.conn.reading() || p.queues.unexpected[0].at(key) != nil ||
		p.active && e.matcher.receiveFor(&p.queues, key) != nil {
		return NotBegun
	}
	link := p.conn.link
	data, err := link.Peek(headerSize)
	if len(data) == 0 && err == nil && spin && !p.goroutineDriven && p.flight.roundTrip == 0 && e.host.Spin(&p.conn, rank) {
		data, _ = link.Peek(headerSize) // a request will meet the error again
	}
	skip := padding(data)
	if len(data) < skip+headerSize {
		return NotBegun
	}
	h, credit := decodeHeader((*[headerSize]byte)(data[skip:]))
	if h != (header{kind: frameEager, size: uint64(len(dst)), key: key, Stamp: stamp}) || ctx.Err() != nil || !p.credit.regain(credit) {
		return NotBegun
	}
	p.credit.hold(len(dst))
	p.credit.release(len(dst))
	done := 0
	if data = data[skip+headerSize:]; len(data) >= len(dst) { // a short payload comes with its header
		if reduction == nil {
			copy(dst, data)
		} else {
			reduction.Apply(dst, 0, data[:len(dst)])
		}
		done = len(dst)
	}
	link.Discard(skip + headerSize + done)
	for done < len(dst) {
		var n int
		if reduction == nil {
			n, _ = link.Read(dst[done:]) // a request will meet the error again
		} else {
			n = len(dst) - done
			data, _ := link.Peek(n)
			if len(data) < n {
				n = len(data) - len(data)%reduction.Size
			}
			reduction.Apply(dst, done, data[:n])
			link.Discard(n)
		}
		if n == 0 && !p.moreComes() {
			p.conn.expect(len(dst)-done, nil, nil)
			return Begun
		}
		done += n
	}
	if p.owesFrame() {
		p.flush()
		p.attend()
	}
	return Finished
}

// moreComes waits a little for the next piece of a message, which a peer with a core of its own is writing now.
func (p *peer) moreComes() bool {
	if p.endpoint.Oversubscribed || !p.conn.near {
		return false
	}
	return !p.conn.Arrived() && p.endpoint.host.Spin(&p.conn, p.rank) // bytes that are there already are part of an element
}

// Resume gives the rest of a message that the fast path has begun to a request for the whole.
func (e *Endpoint) Resume(rank int, r *Request, sends bool) {
	p := e.peers[rank]
	p.adopt(r, len(r.Buf))
	if sends {
		r.done, p.conn.sender, p.conn.final = 0, r, true
	} else {
		r.done, p.conn.receiver = len(r.Buf)-p.conn.due, r
	}
	p.attend()
}
