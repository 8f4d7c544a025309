package compose

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A piece is a buffer of the caller's, and the packed copy that a call uses instead.
type piece struct {
	layout      *typemap.Map
	buf, packed []byte
}

func (p piece) pack() { p.layout.Pack(p.packed, p.buf) }

// A side is the source or the destination of a call.
type side struct {
	modifier string
	layouts  []*typemap.Map
	written  bool
	parted   bool
	buf      *[]byte
	parts    *[][]byte
	types    []*element.Type // of each layout, or else of the slice; nil for an empty layout
}

// stageLayouts points c at packed copies of what its layouts pick. It adds the packing to s, and returns the unpacking.
// With images, rank and ranks count those, and image is the index among this rank's own.
func (m *Modifiers) stageLayouts(s *script, c *call.Call, image, rank, ranks int) (unpack []func(), err error) {
	if m.From == nil && m.Into == nil {
		return nil, nil
	}
	src, dst, err := m.sides(c, rank)
	if err != nil {
		return nil, err
	}
	slice := c.Elem
	if err := m.setElement(c, src, dst, rank); err != nil {
		return nil, err
	}
	sources, err := src.stage(s, c.Elem)
	if err != nil {
		return nil, err
	}
	destinations, err := dst.stage(s, c.Elem)
	if err != nil {
		return nil, err
	}
	if err := checkBlocks(c, src, dst, ranks); err != nil {
		return nil, err
	}
	if !c.Writes(rank) && !m.Cyclic {
		destinations = nil
	}
	for part, p := range destinations {
		s.Uses(image+part, p.buf, p.layout, true) // images have no parts
	}
	if len(destinations) > 1 {
		if a, b, found := s.Clash(); found {
			return nil, call.Invalid("Into: parts %d and %d of dst overlap; give them layouts or memory that keep them apart", a, b)
		}
	}
	for _, p := range sources {
		if m.SyncEntry {
			s.Uses(image, p.buf, p.layout, false)
			s.Local(p.pack)
		} else {
			s.First(p.pack)
		}
	}
	var received *int
	if c.Kind == call.Recv {
		received = new(int)
		c.Extra = &call.Extra{Received: received, Slice: slice}
	}
	for _, p := range destinations {
		if m.Cyclic || c.Collective.Sparse() {
			s.Local(p.pack) // it may leave an element as it was
		}
		unpack = append(unpack, func() {
			packed := p.packed
			if received != nil {
				packed = packed[:*received]
			}
			p.layout.Unpack(p.buf, packed)
		})
	}
	return unpack, nil
}

// sides returns the buffers that c has on a rank. One that it lacks or ignores there is nil.
func (m *Modifiers) sides(c *call.Call, rank int) (src, dst *side, err error) {
	src = &side{modifier: "From", layouts: m.From, buf: &c.Src}
	dst = &side{modifier: "Into", layouts: m.Into, buf: &c.Dst, written: true}
	dst.parted, src.parted = c.Parted()
	if c.Uneven() {
		dst.parts, src.parts = &c.Extra.DstParts, &c.Extra.SrcParts
	}
	inbox := m.Inbox != nil || c.Collective == sched.SparseExchange
	switch {
	case inbox && m.Into != nil:
		return nil, nil, call.Invalid("an Inbox lays out its own memory; remove Into, or receive into a slice")
	case c.Kind == call.Send && m.Into != nil:
		return nil, nil, call.Invalid("a send has no destination here; use From instead of Into")
	case c.Kind == call.Recv && m.From != nil:
		return nil, nil, call.Invalid("a receive has no source here; use Into instead of From")
	case c.Collective == sched.Barrier || c.Kind == call.Probe || c.Kind == call.TryProbe:
		return nil, nil, call.Invalid("a %s has no buffer; remove From and Into", c.Name())
	case c.Collective == sched.Broadcast && m.Inbox == nil:
		// Its one buffer is the source on the root and the destination elsewhere, and either layout serves for both.
		src.buf = &c.Dst
		if src.layouts == nil {
			src.modifier, src.layouts = dst.modifier, m.Into
		} else if dst.layouts == nil {
			dst.modifier, dst.layouts = src.modifier, m.From
		}
	}
	if c.Kind == call.Recv || c.Collective.Rooted() && !c.Reads(rank) {
		src = nil
	}
	if c.Kind == call.Send || c.Collective.Rooted() && !c.Writes(rank) || inbox {
		dst = nil
	}
	return src, dst, nil
}

// stage replaces the side's buffers with memory for their packed copies.
func (d *side) stage(s *script, elem *element.Type) (pieces []piece, err error) {
	if d == nil {
		return nil, nil
	}
	bufs := [][]byte{*d.buf}
	if d.parted {
		bufs = append([][]byte(nil), *d.parts...)
	}
	if d.layouts != nil && len(d.layouts) != 1 && (!d.parted || len(d.layouts) != len(bufs)) {
		return nil, call.Invalid("%s has %d layouts; give it one or, for a buffer in parts, one for each part", d.modifier, len(d.layouts))
	}
	for i, buf := range bufs {
		if d.layouts != nil {
			layout := d.layouts[i%len(d.layouts)]
			if err := layout.Check(len(buf), d.written); err != nil {
				return nil, fmt.Errorf("%w: %s: %w", call.ErrInvalid, d.modifier, err)
			}
			if !call.FitsInMemory(int64(layout.Size())) {
				return nil, call.Invalid("%s: the layout picks %d bytes, which is more than this host's memory", d.modifier, layout.Size())
			}
			bufs[i] = s.Memory(layout.Size())
			pieces = append(pieces, piece{layout, buf, bufs[i]})
		}
		if len(bufs[i])%elem.Size != 0 {
			return nil, call.Invalid("a buffer of %d bytes holds no whole number of %s; give From and Into layouts of one type", len(bufs[i]), elem)
		}
	}
	if d.parted {
		*d.parts = bufs
	} else {
		*d.buf = bufs[0]
	}
	return pieces, nil
}
