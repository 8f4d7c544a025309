package p2p

import "github.com/tutti/tutti/internal/data/span"

// minPiece is the shortest piece of a scattered message that is worth a write of its own. Shorter ones are copied together.
const minPiece = 4 << 10

// A Gather is the rest of a message that lies in several slices.
type Gather struct {
	span.Span
	filled int // bytes before those, which wait at the start of the frame's payload
}

// Gathers reports whether a send of so many bytes to a rank may have a [Gather]. That holds if it goes through memory,
// where a write is cheap, and as one frame that is not lent.
func (e *Endpoint) Gathers(rank, bytes int) bool {
	return e.Near(rank) && (bytes <= e.eagerLimit || bytes < MinFetch)
}

// writeGathering is write for the frame of a send that has a [Gather].
func (c *conn) writeGathering(g *Gather) (written int, err error) {
	for len(c.body) > 0 {
		for g.Len() > 0 && g.Ahead() < minPiece {
			g.filled += copy(c.body[g.filled:], g.Next())
		}
		head, piece := len(c.head), c.body[:g.filled]
		if g.filled == 0 {
			piece = g.Peek()
		}
		n, err := c.link.Write(c.head, piece)
		c.wrote(n)
		if taken := max(n-head, 0); g.filled > 0 {
			g.filled -= taken
		} else {
			g.Take(taken)
		}
		if written += n; err != nil || n < head+len(piece) {
			return written, err
		}
	}
	return written, nil
}
