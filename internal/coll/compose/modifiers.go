// Package compose builds calls out of simpler ones: those with layouts, sync modes, images,
// block-cyclic data, barrier ids, objects, a 16-bit wire or a destination that sizes itself.
package compose

import (
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// Modifiers are what a call asks for beyond the plain one, and the [call.Operation] that runs it. They may be set in any order.
type Modifiers struct {
	inner      call.Operation // of a sparse collective or a call on a device
	From, Into []*typemap.Map
	Modes

	// At most one of these:
	Inbox     call.Inbox
	Object    *Object
	BarrierID *int
	Images    *Images
	Calls     []call.Call // of the images
}

// Modes are the modifiers that all ranks and images must have alike.
type Modes struct {
	SyncEntry, SyncExit bool
	Cyclic, NarrowWire  bool
	Block, Offset       int
}

// ModifiersOf returns a copy of a call's modifiers, which ask for nothing if it has none.
func ModifiersOf(c *call.Call) Modifiers {
	if m, ok := c.Extras().Operation.(*Modifiers); ok {
		return *m
	}
	return Modifiers{inner: c.Extras().Operation}
}

// Modify gives a call a changed copy of its modifiers. Copies of the call keep theirs.
func Modify(c *call.Call, change func(*Modifiers)) {
	extra, m := c.Extras(), ModifiersOf(c)
	change(&m)
	extra.Operation, c.Extra = &m, &extra
}

// plain returns the call without its modifiers.
func plain(c call.Call) call.Call {
	extra := c.Extras()
	extra.Operation, c.Extra = ModifiersOf(&c).inner, nil
	if extra.Uneven || extra.List != nil || extra.Operation != nil {
		c.Extra = &extra
	}
	return c
}

// Prepare implements [call.Operation].
func (m *Modifiers) Prepare(c call.Call, on call.Comm) (call.Program, error) {
	switch {
	case c.Extra.OnDevice && (m.From != nil || m.Into != nil):
		return nil, call.Invalid("layouts are for slices; on a device, make a call for each contiguous Slice, or pack the data with a kernel of your own")
	case c.Extra.OnDevice && m.Cyclic:
		return nil, call.Invalid("block-cyclic arrays are for slices; download the buffer first")
	case m.Object != nil && (m.From != nil || m.Into != nil || m.Cyclic || m.NarrowWire):
		return nil, call.Invalid("an object takes no From, Into, Cyclic or BFloat16Wire; remove that, or give a slice")
	case c.List() != nil && (m.From != nil || m.Into != nil || m.Cyclic):
		return nil, call.Invalid("a list of slices takes no From, Into or Cyclic; remove that, or give one slice")
	}
	s := newScript(on)
	if err := m.write(s, c); err != nil {
		return nil, err
	}
	s.outline.Fingerprint ^= s.salt
	return s, s.err
}

func (m *Modifiers) write(s *script, c call.Call) error {
	calls, images := []call.Call{c}, m.Images
	if images != nil {
		var err error
		if calls, err = m.imageCalls(s, c); err != nil {
			return err
		}
	} else if m.Cyclic {
		images = oneEach(s.Size)
	}
	if m.SyncEntry {
		s.Agree("all-sync on entry")
		s.Run(bytesCall(sched.Barrier, nil))
		s.stamped = false // it is the body that tells such calls apart
	}
	var unpack []func()
	for i := range calls {
		rank, ranks := s.Rank, s.Size
		if images != nil {
			rank, ranks = images.First[s.Rank]+i, images.Total()
		}
		own := ModifiersOf(&calls[i])
		own.Modes, calls[i] = m.Modes, plain(calls[i])
		more, err := own.stageLayouts(s, &calls[i], i, rank, ranks)
		if err != nil {
			return err
		}
		unpack = append(unpack, more...)
	}
	if err := m.writeBody(s, calls, images); err != nil {
		return err
	}
	if err := s.err; err != nil && (m.From != nil || m.Into != nil) {
		return fmt.Errorf("%w (counting only what the layouts pick)", err)
	}
	for _, f := range unpack {
		s.Local(f)
	}
	if m.SyncExit {
		s.Agree("all-sync on exit")
		s.Run(bytesCall(sched.Barrier, nil))
	}
	if s.last != nil {
		s.Try(s.last)
	}
	return nil
}

func (m *Modifiers) writeBody(s *script, calls []call.Call, images *Images) error {
	switch {
	case m.NarrowWire && (images != nil || m.Inbox != nil || m.BarrierID != nil):
		return call.Invalid("BFloat16Wire is for a plain allreduce; remove it, or the other modifier")
	case m.NarrowWire:
		return writeNarrowWire(s, calls[0])
	case m.Cyclic:
		return m.writeCyclic(s, calls, images)
	case images != nil:
		return images.write(s, calls)
	case m.Inbox != nil:
		return writeInbox(s, calls[0], m.Inbox)
	case m.Object != nil:
		return writeObject(s, calls[0], m.Object)
	case m.BarrierID != nil:
		writeBarrierID(s, calls[0], *m.BarrierID)
	default:
		s.Run(calls[0])
	}
	return nil
}

// uneven returns c with parts for one buffer or both.
func uneven(c call.Call, dst, src [][]byte) call.Call {
	extra := c.Extras()
	extra.Uneven, extra.DstParts, extra.SrcParts, c.Extra = true, dst, src, &extra
	return c
}

// AnyID is the id of a rank that accepts any.
const AnyID = math.MinInt

// writeBarrierID finds the highest id and, as the highest complement, the lowest. An allreduce is a barrier too.
func writeBarrierID(s *script, c call.Call, id int) {
	const none = math.MinInt64
	own, all := []int64{none, none}, make([]int64, 2)
	if id != AnyID {
		own[0], own[1] = int64(id), ^int64(id)
	}
	s.Agree("with an id")
	c.Collective, c.Op, c.Elem = sched.AllReduce, kernel.Max, element.Of[int64]()
	c.Dst, c.Src = element.Bytes(all), element.Bytes(own)
	s.Run(c)
	s.Try(func() error {
		if highest, lowest := all[0], ^all[1]; highest != none && highest != lowest {
			return fmt.Errorf("%w: one gave the id %d and another %d; give all the same, or AnyID", call.ErrMismatch, lowest, highest)
		}
		return nil
	})
}
