package comm

import (
	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A Call describes one operation and refers to its buffers. Making one does nothing; a [Comm] runs it.
// Its methods return a changed copy, and can be chained in any order.
//
// Counts come from the length of each [Buffer]. dst and src must not overlap, except in place: when they are the same
// memory, or the shorter is this rank's block of the longer.
type Call struct {
	call call.Call // the only field: see engineCalls
}

// Using returns the collective with its algorithm forced. Every rank must force the same one.
func (c Call) Using(a algo.Algorithm) Call {
	c.call.Algorithm = sched.Algorithm(a)
	return c
}

// From returns the call with only the elements that a layout picks from src taking part, as if they were the slice.
// Other ranks need not use the same layout, or any, but must hold the same types in the same order.
// The elements are read as the call starts, so other calls of its group may write them.
// If src is in parts, give one layout for all or one for each.
func (c Call) From(layouts ...layout.Layout) Call {
	return c.with(func(r *compose.Recipe) { r.From = typemaps(layouts) })
}

// Into is [Call.From] for dst, or for the buffer of a receive. What the layout does not pick stays untouched.
// The one buffer of a broadcast needs only one of the two.
func (c Call) Into(layouts ...layout.Layout) Call {
	return c.with(func(r *compose.Recipe) { r.Into = typemaps(layouts) })
}

func typemaps(layouts []layout.Layout) []*typemap.Map {
	maps := make([]*typemap.Map, len(layouts))
	for i, l := range layouts {
		maps[i] = typemap.Handle(l).Map()
	}
	return maps
}

// A SyncMode says how closely a collective ties the ranks together as they enter or leave it.
type SyncMode uint8

const (
	// MySync is the default. A rank's buffers are used only from when it enters the call until it leaves.
	MySync SyncMode = iota
	// NoSync asks for less than MySync, which stands in for it.
	NoSync
	// AllSync on entry lets no rank's buffers be used until all ranks have entered.
	// On exit it lets no rank leave until all have finished with their buffers.
	AllSync
)

// Sync returns the collective with these modes. Every rank must ask for [AllSync] in the same places.
func (c Call) Sync(entry, exit SyncMode) Call {
	switch {
	case c.call.Kind != 0:
		return c.invalid("only collectives have sync modes; for a send, use Mode")
	case entry > AllSync || exit > AllSync:
		return c.invalid("there is no such sync mode; give MySync, NoSync or AllSync")
	}
	return c.with(func(r *compose.Recipe) { r.SyncEntry, r.SyncExit = entry == AllSync, exit == AllSync })
}

// Cyclic returns a reduction or scan that takes the src of all ranks as one array, dealt out in blocks as in UPC:
// element i is on rank (offset+i)/block mod Size, or on that image. The array is combined in the order of i.
//
// [Reduce] and [AllReduce] then give one element, so dst has length 1; an empty array leaves it unchanged. [Scan] and
// [ExScan] give each element's prefix in its place, and ExScan leaves that of element 0 unchanged. If the lengths of
// src do not fit the dealing, every rank gets [ErrMismatch] and the communicator stays usable.
//
// A block of 0 means element by element, as without Cyclic.
func (c Call) Cyclic(block, offset int) Call {
	return c.with(func(r *compose.Recipe) {
		r.Cyclic, r.Block, r.Offset = block != 0, block, offset
		if block == 0 {
			r.Offset = 0
		}
	})
}

func (c Call) with(change func(*compose.Recipe)) Call {
	compose.Change(&c.call, change)
	return c
}

// invalid returns the call with a fault that running it will report.
func (c Call) invalid(format string, args ...any) Call {
	extra := c.call.Extras()
	if extra.Err == nil {
		extra.Err = call.Invalid(format, args...)
	}
	c.call.Extra = &extra
	return c
}

// named returns the call with the name that its errors show.
func (c Call) named(name string) Call {
	extra := c.call.Extras()
	extra.Name, c.call.Extra = name, &extra
	return c
}
