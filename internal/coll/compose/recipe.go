// Package compose builds calls out of the engine's plain ones: those with layouts, sync modes, images,
// block-cyclic data, barrier ids or a destination that sizes itself.
package compose

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// A Recipe holds what has been asked of a call beyond the plain one. The order of asking does not matter.
type Recipe struct {
	From, Into []*typemap.Map
	Manner

	// At most one of these:
	Inbox     engine.Inbox
	BarrierID *int
	Images    *Images
	Calls     []engine.Call // of the images
}

// Manner is the part of a recipe that all ranks and images must have alike.
type Manner struct {
	SyncEntry, SyncExit bool
	Cyclic              bool
	Block, Offset       int
}

// RecipeOf returns a copy of a call's recipe, which is zero if it has none.
func RecipeOf(c *engine.Call) Recipe {
	if r, ok := c.Extras().Script.(*Recipe); ok {
		return *r
	}
	return Recipe{}
}

// Change gives a call a changed copy of its recipe. Copies of the call keep theirs.
func Change(c *engine.Call, change func(*Recipe)) {
	extra, recipe := c.Extras(), RecipeOf(c)
	change(&recipe)
	extra.Script, c.Extra = &recipe, &extra
}

// plain returns the call without its recipe.
func plain(c engine.Call) engine.Call {
	extra := c.Extras()
	extra.Script, c.Extra = nil, nil
	if extra.Uneven {
		c.Extra = &extra
	}
	return c
}

// Write implements [engine.Script].
func (r *Recipe) Write(s *engine.Stages, c engine.Call) error {
	calls, images := []engine.Call{c}, r.Images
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
		own.Manner, calls[i] = r.Manner, plain(calls[i])
		more, err := own.stageLayouts(s, &calls[i], i, place, places)
		if err != nil {
			return err
		}
		unpack = append(unpack, more...)
	}
	if err := r.writeBody(s, calls, images); err != nil {
		return err
	}
	if err := s.Invalid(); err != nil && (r.From != nil || r.Into != nil) {
		return fmt.Errorf("%w (counting only what the layouts pick)", err)
	}
	for _, f := range unpack {
		s.Local(f)
	}
	if r.SyncExit {
		s.Agree("all-sync on exit")
		s.Run(barrier())
	}
	return nil
}

func (r *Recipe) writeBody(s *engine.Stages, calls []engine.Call, images *Images) error {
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

func barrier() engine.Call { return engine.Call{Collective: sched.Barrier, Elem: element.Byte} }

// local adds work that cannot fail.
func local(s *engine.Stages, f func()) {
	s.Local(func() error {
		f()
		return nil
	})
}

// checkMethod returns what is wrong with a reduction's operation or algorithm, for one that runs later or in another form.
func checkMethod(s *engine.Stages, c engine.Call) error {
	c.Dst, c.Src, c.Peer = nil, nil, 0
	return s.Check(c)
}

// uneven returns c with parts for one buffer or both.
func uneven(c engine.Call, dst, src [][]byte) engine.Call {
	extra := c.Extras()
	extra.Uneven, extra.DstParts, extra.SrcParts, c.Extra = true, dst, src, &extra
	return c
}
