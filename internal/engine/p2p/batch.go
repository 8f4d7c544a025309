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
	return len(sizes)
}
