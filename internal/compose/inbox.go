package compose

import (
	"slices"

	"github.com/tutti/tutti/internal/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// An Inbox is a destination that takes the size of what comes. A collective exchanges the lengths first.
type Inbox struct {
	Self []byte // the caller's variable, which two calls must not share
	// Memory returns all that Resize may reuse.
	Memory func() []byte
	// Resize lays out parts of these lengths in bytes, end to end; with fresh, in new memory.
	Resize func(lengths []int64, fresh bool) [][]byte
	Elem   *element.Type
}

func (in *Inbox) write(s *engine.Stages, c engine.Call) error {
	if c.Elem != in.Elem {
		return engine.Invalid("From picks %s, and the Inbox holds %s; give it a layout of that type", c.Elem, in.Elem)
	}
	receives := c.Collective != sched.Gather || s.Rank == c.Peer
	if receives {
		s.Uses(0, in.Self, nil, true)
		s.Uses(0, in.Memory(), nil, true)
	}
	if c.Kind == engine.Recv {
		c.Extra = &engine.Extra{Grow: func(bytes int) []byte { return in.Resize([]int64{int64(bytes)}, false)[0] }}
		s.Run(c)
		return nil
	}

	sources, parts := [][]byte{c.Src}, 1
	if _, parted := c.Parted(); parted {
		sources = c.Extra.SrcParts
		if len(sources) != s.Size && c.Reads(s.Rank) {
			return engine.Invalid("src has %d parts; give it one for each of the %d ranks", len(sources), s.Size)
		}
	}
	if _, out := c.Collective.Blocks(s.Size); out > 1 {
		parts = s.Size
	}
	if !c.Reads(s.Rank) {
		sources = nil
	}
	sent, coming := make([]int64, len(sources)), make([]int64, parts)
	for i, part := range sources {
		sent[i] = int64(len(part))
		s.Uses(0, part, nil, false)
	}

	// Whatever else is wrong must show before any rank has begun.
	empty := c
	if empty.Src = nil; c.Uneven() {
		empty = uneven(empty, make([][]byte, s.Size), make([][]byte, s.Size))
	}
	if err := s.Check(empty); err != nil {
		return err
	}
	if c.Collective == sched.Broadcast {
		copy(coming, sent)
	}
	s.Agree("into an Inbox")
	s.AgreeOnType(c.Elem)
	s.Run(engine.Call{Collective: c.Collective, Peer: c.Peer, Elem: element.Of[int64](), Dst: element.Bytes(coming), Src: element.Bytes(sent)})
	s.Later(func(s *engine.Stages) {
		var dst [][]byte
		if receives {
			if err := checkLengths(coming, in.Elem); err != nil {
				s.Fail(err)
				return
			}
			memory := in.Memory()
			dst = in.Resize(coming, slices.ContainsFunc(sources, func(part []byte) bool { return element.Overlap(part, memory) }))
		}
		s.Run(filling(c, dst, s.Rank))
	})
	return nil
}

// filling returns the call that moves the data, once dst has room for it.
func filling(c engine.Call, dst [][]byte, rank int) engine.Call {
	switch c.Collective {
	case sched.Broadcast:
		if rank == c.Peer {
			copy(dst[0], c.Src)
		}
		c.Dst, c.Src = dst[0], nil
		return c
	case sched.Scatter:
		c.Dst = dst[0]
		return c
	}
	return uneven(c, dst, c.Extra.SrcParts)
}

func checkLengths(lengths []int64, elem *element.Type) error {
	var total int64
	for _, n := range lengths {
		if total += n; n < 0 || n%int64(elem.Size) != 0 || !engine.FitsInMemory(total) {
			return engine.Invalid("%d bytes of %s are coming, which this host cannot hold; send less at a time", total, elem)
		}
	}
	return nil
}
