package algo

import (
	"math/bits"

	"github.com/tutti/tutti/internal/sched"
)

// A cube fits any number of ranks onto a hypercube. The first ranks pair up, and the even one of each pair
// takes a corner for both. Corners keep the order of their ranks.
type cube struct {
	corners int // a power of two
	pairs   int
	corner  int  // this rank's, or its host's
	host    bool // acts for the next rank too
	guest   bool // the previous rank acts for it
}

func newCube(s *sched.Builder) cube {
	c := cube{corners: 1 << (bits.Len(uint(s.Size)) - 1)}
	c.pairs = s.Size - c.corners
	c.corner = s.Rank - c.pairs
	if s.Rank < 2*c.pairs {
		c.corner, c.host, c.guest = s.Rank/2, s.Rank%2 == 0, s.Rank%2 == 1
	}
	return c
}

// rankAt returns the rank that holds a corner. One past the last corner, it returns the number of ranks.
func (c cube) rankAt(corner int) int { return corner + min(corner, c.pairs) }

// across returns the rank at the corner that differs from this one in bit.
func (c cube) across(bit int) int { return c.rankAt(c.corner ^ bit) }

// onCube lets each guest hand its input to its host and wait for the output, while the corners run write.
func onCube(s *sched.Builder, write func(cube)) {
	c := newCube(s)
	if c.guest {
		s.Send(s.Left(), s.In)
		s.Recv(s.Left(), s.Out)
		return
	}
	write(c)
	if c.host {
		s.Send(s.Right(), s.Out)
	}
}

// absorb returns a corner's input to a reduction: its own, combined with its guest's.
func (c cube) absorb(s *sched.Builder) sched.Span {
	if !c.host {
		return s.In
	}
	s.RecvReduce(s.Right(), s.Out, s.In)
	return s.Out
}
