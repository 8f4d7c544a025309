package algo

import (
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// A cube fits any number of ranks onto a hypercube. The first ranks pair up, and one of each pair takes a corner
// for both: the root, or else the even one. Corners keep the order of their ranks.
//
// Combining the pairs, and then the corners across each bit from the lowest up, is the fixed order of reductions.
type cube struct {
	corners int // a power of two
	pairs   int
	root    int
	corner  int  // this rank's, or its host's
	host    bool // acts for its mate too
	guest   bool // its mate acts for it
	mate    int
}

func newCube(s *sched.Builder) cube {
	c := cube{corners: 1 << (bits.Len(uint(s.Size)) - 1), mate: s.Rank ^ 1}
	if s.Collective.Rooted() {
		c.root = s.Root
	}
	c.pairs = s.Size - c.corners
	c.corner = c.cornerOf(s.Rank)
	c.guest = c.holder(c.corner) != s.Rank
	c.host = c.corner < c.pairs && !c.guest
	return c
}

func (c cube) cornerOf(rank int) int { return max(rank/2, rank-c.pairs) }

// first returns the first rank of a corner. One past the last corner, it returns the number of ranks.
func (c cube) first(corner int) int { return corner + min(corner, c.pairs) }

// holder returns the rank that acts for a corner.
func (c cube) holder(corner int) int {
	if corner == c.cornerOf(c.root) {
		return c.root
	}
	return c.first(corner)
}

// across returns the rank at the corner that differs from this one in bit.
func (c cube) across(bit int) int { return c.holder(c.corner ^ bit) }

// fromRoot returns the bits in which this corner differs from the root's.
func (c cube) fromRoot() int { return c.corner ^ c.cornerOf(c.root) }

// onCube lets each guest hand its input to its host and wait for its output, while the corners run write,
// which returns the guest's output.
func onCube(s *sched.Builder, write func(cube) sched.Span) {
	c := newCube(s)
	if c.guest {
		s.Send(c.mate, s.In)
		s.Recv(c.mate, s.Out)
		return
	}
	if theirs := write(c); c.host {
		s.Send(c.mate, theirs)
	}
}

// absorb returns a corner's input to a reduction: its own, or that combined in sum with its guest's.
func (c cube) absorb(s *sched.Builder, sum sched.Span) sched.Span {
	if !c.host {
		return s.In
	}
	s.RecvReduce(c.mate, sum, s.In)
	return sum
}
