package p2p

import "bytes"

const (
	// maxBatched is the longest message that is worth copying into a batch. Its header has no padding.
	maxBatched = minPadded / 4
	// maxBatch is what a ring keeps in one piece.
	maxBatch = 16 << 10
)

// A batch is eager messages to one peer, which the fast path writes at once. The peer cannot tell that it did.
type batch struct {
	peer   *peer
	frames []byte
	sizes  []int // of the messages
}

// Batch adds a short message to those that [Endpoint.SendBatch] must write next, and reports whether it could.
func (e *Endpoint) Batch(rank int, key Key, stamp Stamp, data []byte) bool {
	p, b := e.peers[rank], &e.batch
	if len(data) > maxBatched || len(b.frames)+headerSize+len(data) > maxBatch || len(b.sizes) > 0 && p != b.peer || !p.canSendNow(len(data)) {
		return false
	}
	p.credit.spend(len(data))
	b.frames = append(b.frames, p.encode(header{kind: frameEager, size: uint64(len(data)), key: key, Stamp: stamp}, len(data))...)
	b.peer, b.frames, b.sizes = p, append(b.frames, data...), append(b.sizes, len(data))
	return true
}

// SendBatch writes the batch, and returns how many of its messages are [Finished].
// If that is not all, the next is [Begun], and the rest are [NotBegun].
func (e *Endpoint) SendBatch() (finished int) {
	p, frames, sizes := e.batch.peer, e.batch.frames, e.batch.sizes
	e.batch.frames, e.batch.sizes = frames[:0], sizes[:0]
	n, err := p.conn.link.Write(nil, frames)
	end := 0
	for i, size := range sizes {
		end += headerSize + size
		if end > n {
			p.conn.body, p.deaf = bytes.Clone(frames[n:end]), err != nil
			for _, unsent := range sizes[i+1:] {
				p.credit.refund(unsent)
			}
			return i
		}
	}
	if p.conn.unsent() {
		p.conn.draining = true
		return len(sizes) - 1
	}
	return len(sizes)
}

// Arrivals are the frames from one peer that have come in one piece, as a batch does.
// They must be ended before anything else uses the endpoint.
type Arrivals struct {
	peer *peer
	rest []byte
	size int
}

// Arrivals returns the frames that follow a message which the fast path has received.
func (e *Endpoint) Arrivals(rank int) Arrivals {
	p := e.peers[rank]
	if p.conn.link == nil || p.conn.reading() || p.arena != nil && p.arena.Ready() { // the rest are multicasts too
		return Arrivals{}
	}
	data, _ := p.conn.link.Peek(headerSize) // a request will meet the error again
	return Arrivals{p, data, len(data)}
}

// Next returns the payload of the next frame, if that is exactly this message of a collective.
func (a *Arrivals) Next(key Key, stamp Stamp, size int) (payload []byte, ok bool) {
	if len(a.rest) < headerSize+size || a.peer.queues.unexpected[0].at(key) != nil {
		return nil, false
	}
	h, credit := decodeHeader((*[headerSize]byte)(a.rest))
	if h != (header{kind: frameEager, size: uint64(size), key: key, Stamp: stamp}) || !a.peer.credit.regain(credit) {
		return nil, false
	}
	a.peer.credit.hold(size)
	a.peer.credit.release(size)
	payload, a.rest = a.rest[headerSize:][:size], a.rest[headerSize+size:]
	return payload, true
}

// End consumes the frames that Next has returned.
func (a *Arrivals) End() {
	if p := a.peer; p != nil {
		p.conn.link.Discard(a.size - len(a.rest))
		if p.owesFrame() {
			p.flush()
			p.attend()
		}
	}
}
