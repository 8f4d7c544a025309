// Package compose builds calls out of simpler ones: those with layouts, sync modes, images,
// block-cyclic data, barrier ids or a destination that sizes itself.
package compose

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A Recipe holds what has been asked of a call beyond the plain one. The order of asking does not matter.
type Recipe struct {
	inner      call.Operation // of a sparse collective or a call on a device
	From, Into []*typemap.Map
	Shared

	// At most one of these:
	Inbox     call.Inbox
	BarrierID *int
	Images    *Images
	Calls     []call.Call // of the images
}

// Shared is the part of a recipe that all ranks and images must have alike.
type Shared struct {
	SyncEntry, SyncExit bool
	Cyclic              bool
	Block, Offset       int
}

// RecipeOf returns a copy of a call's recipe, which asks for nothing if it has none.
func RecipeOf(c *call.Call) Recipe {
	if r, ok := c.Extras().Operation.(*Recipe); ok {
		return *r
	}
	return Recipe{inner: c.Extras().Operation}
}

// Change gives a call a changed copy of its recipe. Copies of the call keep theirs.
func Change(c *call.Call, change func(*Recipe)) {
	extra, recipe := c.Extras(), RecipeOf(c)
	change(&recipe)
	extra.Operation, c.Extra = &recipe, &extra
}

// plain returns the call without its recipe.
func plain(c call.Call) call.Call {
	extra := c.Extras()
	extra.Operation, c.Extra = RecipeOf(&c).inner, nil
	if extra.Uneven || extra.Operation != nil {
		c.Extra = &extra
	}
	return c
}

// Prepare implements [call.Operation].
func (r *Recipe) Prepare(c call.Call, on call.Comm) (call.Program, error) {
	switch {
	case c.Extra.OnDevice && (r.From != nil || r.Into != nil):
		return nil, call.Invalid("layouts are for slices; on a device, make a call for each contiguous Slice, or pack the data with a kernel of your own")
	case c.Extra.OnDevice && r.Cyclic:
		return nil, call.Invalid("block-cyclic arrays are for slices; download the buffer first")
	}
	s := newScript(on)
	if err := r.write(s, c); err != nil {
		return nil, err
	}
	s.outline.Fingerprint ^= s.salt
	return s, s.err
}

func (r *Recipe) write(s *script, c call.Call) error {
	if c.Extra.CopyFirst && !c.Extra.OnDevice { // a send with no layout, whose buffer a receive overwrites
		original, copied := c.Src, s.Memory(len(c.Src))
		s.First(func() { copy(copied, original) })
		c.Src = copied
	}
	calls, images := []call.Call{c}, r.Images
	if images != nil {
		var err error
		if calls, err = r.imageCalls(s, c); err != nil {
			return err
		}
	} else if r.Cyclic {
		images = oneEach(s.Size)
	}
	if r.SyncEntry {
		s.Agree("all-sync on entry")
		s.Run(barrier())
	}
	var unpack []func() error
	for i := range calls {
		place, places := s.Rank, s.Size
		if images != nil {
			place, places = images.First[s.Rank]+i, images.Total()
		}
		own := RecipeOf(&calls[i])
		own.Shared, calls[i] = r.Shared, plain(calls[i])
		more, err := own.stageLayouts(s, &calls[i], i, place, places)
		if err != nil {
			return err
		}
		unpack = append(unpack, more...)
	}
	if err := r.writeBody(s, calls, images); err != nil {
		return err
	}
	if err := s.err; err != nil && (r.From != nil || r.Into != nil) {
		return fmt.Errorf("%w (counting only what the layouts pick)", err)
	}
	for _, f := range unpack {
		s.Try(f)
	}
	if r.SyncExit {
		s.Agree("all-sync on exit")
		s.Run(barrier())
	}
	return nil
}

func (r *Recipe) writeBody(s *script, calls []call.Call, images *Images) error {
	switch {
	case r.Cyclic:
		return r.writeCyclic(s, calls, images)
	case images != nil:
		return images.write(s, calls)
	case r.Inbox != nil:
		return writeInbox(s, calls[0], r.Inbox)
	case r.BarrierID != nil:
		writeBarrierID(s, calls[0], *r.BarrierID)
	default:
		s.Run(calls[0])
	}
	return nil
}

func barrier() call.Call { return call.Call{Collective: sched.Barrier, Elem: element.Byte} }

// checkMethod returns what is wrong with a reduction's operation or algorithm, for one that runs later or in another form.
func checkMethod(s *script, c call.Call) error {
	c.Dst, c.Src, c.Peer = nil, nil, 0
	return s.Check(c)
}

// uneven returns c with parts for one buffer or both.
func uneven(c call.Call, dst, src [][]byte) call.Call {
	extra := c.Extras()
	extra.Uneven, extra.DstParts, extra.SrcParts, c.Extra = true, dst, src, &extra
	return c
}
