package call

import (
	"cmp"
	"slices"
	"unsafe"
	"weak"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/sched"
)

// An Extent is memory that a call uses.
type Extent struct {
	From, to   uintptr
	layout     *typemap.Map // if it has holes
	Owner      int          // extents of one owner may overlap
	Written    bool
	nextWriter int // in the sorted list
}

// AppendExtent adds all of buf to a list, or what layout picks from it if that is not nil.
func AppendExtent(extents []Extent, buf []byte, layout *typemap.Map, owner int, written bool) []Extent {
	if layout != nil {
		from, to := layout.Reach()
		buf = buf[from:to]
	}
	if len(buf) == 0 {
		return extents
	}
	from := element.Address(buf)
	extents = append(extents, Extent{}) // a full literal would be built aside and then copied
	e := &extents[len(extents)-1]
	e.From, e.to, e.layout, e.Owner, e.Written = from, from+uintptr(len(buf)), layout, owner, written
	return extents
}

// AppendUses adds the memory that a call's own fields name, as far as a rank uses it.
func AppendUses(extents []Extent, c *Call, rank, owner int) []Extent {
	add := func(buf []byte, written bool) { extents = AppendExtent(extents, buf, nil, owner, written) }
	reads, writes := c.Reads(rank), c.Writes(rank)
	if reads {
		add(c.Src, false)
	}
	if writes || c.Collective == sched.Broadcast {
		add(c.Dst, writes)
	}
	if c.Extra == nil {
		return extents
	}
	if flag := c.Extra.Flag; flag != nil {
		add(element.Bytes(unsafe.Slice(flag, 1)), true)
	}
	if inbox := c.Extra.Inbox; inbox != nil {
		add(inbox.Self(), true)
		add(inbox.Memory(), true)
	}
	for i := 0; reads && i < len(c.Extra.SrcParts); i++ {
		add(c.Extra.SrcParts[i], false)
	}
	for i := 0; (writes || c.Collective == sched.Broadcast) && i < len(c.Extra.DstParts); i++ {
		add(c.Extra.DstParts[i], writes)
	}
	return extents
}

// PlainlyApart reports whether plain calls share no memory, if they are few or in order. That is quicker to see than to sort them.
func PlainlyApart(calls []Call) bool {
	const few = 4
	if len(calls) > few {
		return ascend(calls)
	}
	for i := range calls {
		a := &calls[i]
		if a.Extra != nil {
			return false
		}
		for j := range i {
			if b := &calls[j]; element.Overlap(a.Dst, b.Dst) || element.Overlap(a.Dst, b.Src) || element.Overlap(a.Src, b.Dst) {
				return false
			}
		}
	}
	return true
}

// ascend reports whether plain calls use one stretch of memory after another, in place or apart from all sources.
func ascend(calls []Call) bool {
	var dstEnd, srcEnd uintptr
	inPlace := true
	for i := range calls {
		c := &calls[i]
		dst, src := element.Address(c.Dst), element.Address(c.Src)
		if c.Extra != nil || dst < dstEnd || src < srcEnd {
			return false
		}
		dstEnd, srcEnd = dst+uintptr(len(c.Dst)), src+uintptr(len(c.Src))
		inPlace = inPlace && dst == src && dstEnd == srcEnd
	}
	return inPlace || dstEnd <= element.Address(calls[0].Src) || srcEnd <= element.Address(calls[0].Dst)
}

// maxRemembered bounds how many pairs of layouts are remembered to be apart.
const maxRemembered = 1 << 10

// Overlaps finds memory that two owners share. Fill Extents, and then range over Clashes. Its memory is reused.
type Overlaps struct {
	Extents []Extent
	order   []int
	apart   map[layoutPair]bool // comparing two faces of a grid takes longer than sending them
}

type layoutPair struct {
	a, b  weak.Pointer[typemap.Map] // the caller's, and perhaps large
	shift int
}

// Clashes yields the pairs of extents that have different owners and share memory which one of them writes.
func (x *Overlaps) Clashes(yield func(a, b *Extent) bool) {
	all := x.Extents
	defer clear(all) // so that it keeps no layout alive
	order := x.sort()
	nextWriter := len(all)
	for i := len(all) - 1; i >= 0; i-- {
		a := &all[order[i]]
		a.nextWriter = nextWriter
		if a.Written {
			nextWriter = i
		}
	}
	for i := range all {
		a := &all[order[i]]
		after := func(j int) int {
			if a.Written {
				return j + 1
			}
			return all[order[j]].nextWriter // many may read one buffer, and need not be compared
		}
		for j := after(i); j < len(all) && all[order[j]].From < a.to; j = after(j) {
			if b := &all[order[j]]; a.Owner != b.Owner && x.touch(a, b) && !yield(a, b) {
				return
			}
		}
	}
}

// sort returns the indexes of the extents by address. Programs repeat their calls, so it first tries the last order.
func (x *Overlaps) sort() []int {
	all, sorted := x.Extents, len(x.order) == len(x.Extents)
	for i := 1; sorted && i < len(all); i++ {
		sorted = all[x.order[i-1]].From <= all[x.order[i]].From
	}
	if !sorted {
		x.order = x.order[:0]
		for i := range all {
			x.order = append(x.order, i)
		}
		slices.SortFunc(x.order, func(i, j int) int { return cmp.Compare(all[i].From, all[j].From) })
	}
	return x.order
}

// touch reports whether two extents whose bounds overlap share a byte.
func (x *Overlaps) touch(a, b *Extent) bool {
	if a.layout == nil && b.layout == nil {
		return true
	}
	first, firstAt := a.placed()
	second, secondAt := b.placed()
	pair := layoutPair{weak.Make(first), weak.Make(second), int(secondAt - firstAt)}
	if x.apart[pair] {
		return false
	}
	if typemap.Overlap(first, second, pair.shift) {
		return true
	}
	if x.apart == nil || len(x.apart) >= maxRemembered {
		x.apart = map[layoutPair]bool{}
	}
	x.apart[pair] = true
	return false
}

// placed returns the extent as a layout, and the address of its origin.
func (e *Extent) placed() (*typemap.Map, uintptr) {
	if e.layout == nil {
		return typemap.Run(int(e.to - e.From)), e.From
	}
	from, _ := e.layout.Reach()
	return e.layout, e.From - uintptr(from)
}
