package verify

import (
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/sched"
)

// A length stands for that of the block which one rank sends to another. Where only one of them matters,
// the other is anyRank. Only equal lengths are sure to be the same number.
type length struct{ from, to int }

const anyRank = -1

// checkUneven checks that every step moves one whole block, between places that have the same length.
// Then the run on blocks of one element stands for the run on blocks of any lengths.
func checkUneven(c Case, ranks []*rank) error {
	if c.Count != 1 || c.Stride != 1 {
		return errors.New("a case with uneven counts needs a count and a stride of 1")
	}
	for _, r := range ranks {
		for i := range r.steps {
			if err := c.checkLengths(r.places(i, ranks)); err != nil {
				return fmt.Errorf("rank %d: with uneven counts, step %d %w", r.number, i, err)
			}
		}
	}
	return nil
}

// A place is a region on a rank.
type place struct {
	rank int
	sched.Region
}

// places returns the memory that a step uses, and where a send's data goes.
func (r *rank) places(i int, ranks []*rank) []place {
	step := &r.steps[i]
	dst, src := place{r.number, step.Dst}, place{r.number, step.Src}
	switch step.Verb {
	case sched.Send:
		return []place{src, {step.Peer, ranks[step.Peer].steps[r.state[i].partner].Dst}}
	case sched.RecvReduce, sched.Copy:
		return []place{dst, src}
	case sched.Combine:
		return []place{dst, src, {r.number, step.Src2}}
	}
	return nil
}

func (c Case) checkLengths(places []place) error {
	for _, p := range places {
		switch l, ok := c.lengthOf(p); {
		case p.Len != 1:
			return fmt.Errorf("moves %d blocks, not one", p.Len)
		case !ok:
			return errors.New("uses scratch that has no length")
		default:
			if first, _ := c.lengthOf(places[0]); l != first {
				return fmt.Errorf("moves data between places whose lengths may differ: %+v and %+v", places[0], p)
			}
		}
	}
	return nil
}

// lengthOf returns the length of the block at p, if it has one.
func (c Case) lengthOf(p place) (l length, ok bool) {
	if c.Collective == sched.AllToAll {
		l = length{from: p.rank, to: p.Off}
		if p.Buf == sched.Out {
			l = length{from: p.Off, to: p.rank}
		}
		if c.inPlace(p.rank) || p.Off < c.Size && c.inPlace(p.Off) { // one block serves both directions
			l = length{from: min(l.from, l.to), to: max(l.from, l.to)}
		}
		return l, p.Off < c.Size
	}
	owner := p.rank
	in, out := c.Collective.Blocks(c.Size)
	if p.Buf == sched.In && in > 1 || p.Buf == sched.Out && out > 1 || p.Buf == sched.Scratch && c.Relays {
		owner = p.Off
	}
	return length{from: owner, to: anyRank}, p.Buf != sched.Scratch || c.Collective == sched.ReduceScatter
}
