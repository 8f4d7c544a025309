package compose

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// writeInbox writes a call whose destination sizes itself to what arrives. A collective exchanges the lengths first.
func writeInbox(s *script, c call.Call, in call.Inbox) error {
	if err := call.CheckInbox(&c, in); err != nil {
		return err
	}
	receives := c.Collective != sched.Gather || s.Rank == c.Peer
	if receives {
		s.Uses(0, in.Self(), nil, true)
		s.Uses(0, in.Memory(), nil, true)
	}
	if c.Kind == call.Recv {
		c.Extra = &call.Extra{Inbox: in}
		s.Run(c)
		return nil
	}

	sources, parts := [][]byte{c.Src}, 1
	if _, parted := c.Parted(); parted {
		sources = c.Extra.SrcParts
		if len(sources) != s.Size && c.Reads(s.Rank) {
			return call.Invalid("src has %d parts; give it one for each of the %d ranks", len(sources), s.Size)
		}
	}
	if _, out := c.Collective.Blocks(s.Size); out > 1 {
		parts = s.Size
	}
	if !c.Reads(s.Rank) {
		sources = nil
	}
	sent, incoming := make([]int64, len(sources)), make([]int64, parts)
	for i, part := range sources {
		sent[i] = int64(len(part))
		s.Uses(0, part, nil, false)
	}

	// Check the other arguments now, since an error after the lengths have gone would fail the communicator.
	empty := c
	empty.Src = nil
	if c.Uneven() {
		empty = uneven(empty, make([][]byte, s.Size), make([][]byte, s.Size))
	}
	if err := s.Check(empty); err != nil {
		return err
	}
	if c.Collective == sched.Broadcast {
		copy(incoming, sent)
	}
	s.Agree("into an Inbox")
	s.AgreeOnType(c.Elem)
	s.Run(call.Call{Collective: c.Collective, Peer: c.Peer, Elem: element.Of[int64](), Dst: element.Bytes(incoming), Src: element.Bytes(sent)})
	s.Later(func(s *script) {
		var dst [][]byte
		if receives {
			total, err := totalOf(incoming, c.Elem)
			if err != nil {
				s.err = err
				return
			}
			in.Reset(total, call.LiesIn(in, sources))
			for source, bytes := range incoming {
				if c.Collective == sched.Broadcast || c.Collective == sched.Scatter {
					source = c.Peer
				}
				dst = append(dst, in.Add(source, int(bytes)))
			}
		}
		s.Run(dataCall(c, dst, s.Rank))
	})
	return nil
}

// dataCall returns the call that moves the data, once dst has room for it.
func dataCall(c call.Call, dst [][]byte, rank int) call.Call {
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

func totalOf(lengths []int64, elem *element.Type) (int, error) {
	var total int64
	for _, n := range lengths {
		total += n
		if n < 0 || !call.FitsInMemory(total) {
			return 0, call.TooMuch(total)
		}
		if !elem.Fills(int(n)) {
			return 0, call.Ragged(int(n), elem)
		}
	}
	return int(total), nil
}
