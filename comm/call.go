package comm

import (
	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A Call describes one collective or message, and refers to its buffers. Making one does nothing; a [Comm] runs it.
// Its methods return a changed copy, and can be chained in any order.
//
// The amount of data is the length of each [Buffer]. dst and src must not overlap, unless the call is in place:
// they are the same memory, or the shorter is this rank's block of the longer.
type Call struct {
	call call.Call // the only field: see engineCalls
}

// Using returns the collective with its algorithm forced. Every rank must force the same one.
func (c Call) Using(a algo.Algorithm) Call {
	c.call.Algorithm = sched.Algorithm(a)
	return c
}

// MaxKey is the length of the longest key that [Call.Key] takes, 1,024 bytes.
const MaxKey = call.MaxKey

// Key makes a collective match those that have the same key on the other ranks, in whatever order they begin.
// So any number of goroutines may make keyed collectives on one communicator at once, beside one that makes collectives with no key.
//
// The collective starts once every rank has given its key, which costs about as much as a barrier. A key may be used again
// when its call has completed on this rank. Using it sooner fails the communicator, and so does a keyed call that is invalid.
func (c Call) Key(key string) Call {
	if c.call.Kind != 0 {
		return c.invalid("only collectives have keys; tell messages apart by their tags")
	}
	extra := c.call.Extras()
	extra.Keyed, extra.Key, c.call.Extra = true, key, &extra
	if len(key) > MaxKey {
		extra.Key = key[:32] + "..."
		return c.invalid("the key has %d bytes; give one of at most %d", len(key), MaxKey)
	}
	return c
}

// From makes the call use only the elements that a layout picks from src, as if they were the whole slice.
// Other ranks may use another layout or none, but their data must have the same types in the same order.
// The elements are copied as the call starts, so other calls of its group may overwrite them.
// If src is a list of parts, give one layout for all or one for each.
func (c Call) From(layouts ...layout.Layout) Call {
	return c.with(func(m *compose.Modifiers) { m.From = typemaps(layouts) })
}

// Into is [Call.From] for dst, or for the buffer of a receive. What the layout does not pick stays untouched.
// The one buffer of a broadcast needs only one of the two.
func (c Call) Into(layouts ...layout.Layout) Call {
	return c.with(func(m *compose.Modifiers) { m.Into = typemaps(layouts) })
}

func typemaps(layouts []layout.Layout) []*typemap.Map {
	maps := make([]*typemap.Map, len(layouts))
	for i, l := range layouts {
		maps[i] = typemap.Handle(l).Map()
	}
	return maps
}

// A SyncMode says whether the ranks wait for each other as they enter or leave a collective.
type SyncMode uint8

const (
	// MySync is the default. A rank's buffers are used only from when it enters the call until it leaves.
	MySync SyncMode = iota
	// NoSync says that the program needs no ordering at all. It behaves as MySync.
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
	return c.with(func(m *compose.Modifiers) { m.SyncEntry, m.SyncExit = entry == AllSync, exit == AllSync })
}

// Cyclic makes a reduction or scan treat the src of all ranks as one array, distributed round-robin in blocks:
// element i is on rank (offset+i)/block mod Size, or on that image. The array is combined in the order of i.
//
// [Reduce] and [AllReduce] then give one element, so dst has length 1; an empty array leaves it unchanged. [Scan] and
// [ExScan] give each element's prefix in its place, and ExScan leaves that of element 0 unchanged. If the lengths of
// src do not fit that distribution, every rank gets [ErrMismatch] and the communicator stays usable.
//
// A block of 0 turns this off: the ranks' slices are combined element by element.
func (c Call) Cyclic(block, offset int) Call {
	return c.with(func(m *compose.Modifiers) {
		m.Cyclic, m.Block, m.Offset = block != 0, block, offset
		if block == 0 {
			m.Offset = 0
		}
	})
}

// BFloat16Wire makes an [AllReduce] of float32 slices, with op.Sum or op.Avg, send half the bytes. Every rank must ask for it.
//
// The data travels as bfloat16, and is summed in float32. It is rounded twice whatever the number of ranks, so an element's
// error is under 1/127 of the sum, or the mean, of its operands' magnitudes. That holds for
// magnitudes from 1e-33 to 3.38e38, and for zeros. All ranks get the same bits.
func (c Call) BFloat16Wire() Call {
	return c.with(func(m *compose.Modifiers) { m.NarrowWire = true })
}

func (c Call) with(change func(*compose.Modifiers)) Call {
	compose.Modify(&c.call, change)
	return c
}

// invalid returns the call with an error that running it will report.
func (c Call) invalid(format string, args ...any) Call {
	extra := c.call.Extras()
	if extra.Err == nil {
		extra.Err = call.Invalid(format, args...)
	}
	c.call.Extra = &extra
	return c
}

// partOf returns a call that a method makes, with that method's name for errors. It is invalid if argErr is not nil.
func (c Call) partOf(method string, argErr error) Call {
	extra := c.call.Extras()
	extra.Name, extra.Err, c.call.Extra = method, argErr, &extra
	return c
}
