package p2p

// minPiece is the shortest piece of a scattered message that is worth a write of its own. Shorter ones are copied together.
const minPiece = 4 << 10

// Gathers reports whether a send of so many bytes to a rank may have a Source. That holds if it goes through memory,
// where a write is cheap, and as one frame that is not lent.
func (e *Endpoint) Gathers(rank, bytes int) bool {
	return e.Near(rank) && (bytes <= e.eagerLimit || bytes < MinFetch)
}

// writeGathering is write for the frame of a send that has a Source.
func (c *conn) writeGathering(r *Request) (written int, err error) {
	for len(c.body) > 0 {
		for r.Source.Len() > 0 && r.Source.Ahead() < minPiece {
			r.filled += copy(c.body[r.filled:], r.Source.Next())
		}
		head, piece := len(c.head), c.body[:r.filled]
		if r.filled == 0 {
			piece = r.Source.Peek()
		}
		n, err := c.link.Write(c.head, piece)
		c.wrote(n)
		if taken := max(n-head, 0); r.filled > 0 {
			r.filled -= taken
		} else {
			r.Source.Take(taken)
		}
		if written += n; err != nil || n < head+len(piece) {
			return written, err
		}
	}
	return written, nil
}
