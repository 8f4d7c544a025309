package engine

import (
	"cmp"
	"slices"
	"unsafe"
	"weak"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/sched"
)

// maxRemembered bounds how many pairs of layouts an engine remembers to be apart.
const maxRemembered = 1 << 10

// An extent is memory that a call uses.
type extent struct {
	from, to   uintptr
	layout     *typemap.Map // if it has holes
	owner      int          // extents of one owner may overlap
	written    bool
	nextWriter int // in the sorted list
}

// extents is working memory for finding overlaps.
type extents struct {
	list  []extent
	apart map[layoutPair]bool // comparing two faces of a grid takes longer than sending them
}

type layoutPair struct {
	a, b  weak.Pointer[typemap.Map] // the caller's, and perhaps large
	shift int
}

func appendExtent(list []extent, buf []byte, owner int, written bool) []extent {
	if len(buf) == 0 {
		return list
	}
	return append(list, extent{from: element.Address(buf), to: element.Address(buf) + uintptr(len(buf)), owner: owner, written: written})
}

// appendUses adds the memory that a call with no script uses on a rank.
func appendUses(list []extent, c *Call, rank, owner int) []extent {
	reads, writes := c.Reads(rank), c.Writes(rank)
	if reads {
		list = appendExtent(list, c.Src, owner, false)
	}
	if writes || c.Collective == sched.Broadcast {
		list = appendExtent(list, c.Dst, owner, writes)
	}
	if c.Extra == nil {
		return list
	}
	if flag := c.Extra.Flag; flag != nil {
		list = appendExtent(list, element.Bytes(unsafe.Slice(flag, 1)), owner, true)
	}
	if inbox := c.Extra.Inbox; inbox != nil {
		list = appendExtent(appendExtent(list, inbox.Self(), owner, true), inbox.Memory(), owner, true)
	}
	for i := 0; reads && i < len(c.Extra.SrcParts); i++ {
		list = appendExtent(list, c.Extra.SrcParts[i], owner, false)
	}
	for i := 0; writes && i < len(c.Extra.DstParts); i++ {
		list = appendExtent(list, c.Extra.DstParts[i], owner, true)
	}
	return list
}

// plainlyApart reports whether a few plain calls share no memory at all, which is quicker to see than to sort them.
func plainlyApart(calls []Call) bool {
	const few = 4
	if len(calls) > few {
		return false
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

// checkApart refuses a group in which one call writes memory that another uses. A send and a receive may have
// buffers that start alike; the send's plan is then replaced by one that copies it first.
func (t *Team) checkApart(calls []Call, plans []*plan) *Fault {
	if len(calls) == 1 {
		return nil
	}
	x := &t.engine.extents
	x.list = x.list[:0]
	for i, p := range plans {
		if p == nil || p.script == nil {
			x.list = appendUses(x.list, &calls[i], t.Rank, i)
			continue
		}
		for _, use := range p.script.uses {
			use.owner = i
			x.list = append(x.list, use)
		}
	}
	for a, b := range x.clashes {
		send, recv := a, b
		if a.written {
			send, recv = b, a
		}
		if calls[send.owner].Kind == Send && calls[recv.owner].Kind == Recv && a.from == b.from {
			if p := plans[send.owner]; p != nil && p.errand != nil {
				if bytes := len(calls[send.owner].Src); !FitsInMemory(int64(bytes)) {
					return &Fault{Op: "send", Peer: NoPeer, Err: Invalid("this host cannot hold a copy of %d bytes; give the receive a buffer of its own", bytes)}
				}
				p.errand.copyFirst = true
			} else {
				plans[send.owner], _ = t.expand(&calls[send.owner], copyFirst{}) // the send has been checked
			}
			continue
		}
		first, second := min(a.owner, b.owner), max(a.owner, b.owner)
		return &Fault{Op: calls[second].Name(), Peer: NoPeer, Err: Invalid(
			"calls %d (%s) and %d (%s) of the group overlap in memory that one of them writes; give each its own buffer",
			first+1, calls[first].Name(), second+1, calls[second].Name())}
	}
	return nil
}

// copyFirst is the script of a send whose buffer a receive overwrites.
type copyFirst struct{}

func (copyFirst) Write(s *Stages, c Call) error {
	src := c.Src
	c.Src, c.Extra = s.Memory(len(src)), nil
	s.First(func() { copy(c.Src, src) })
	s.Run(c)
	return nil
}

// clashes yields the pairs of extents that have different owners and share memory which one of them writes.
func (x *extents) clashes(yield func(a, b *extent) bool) {
	defer clear(x.list) // of the caller's layouts
	slices.SortFunc(x.list, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	nextWriter := len(x.list)
	for i := len(x.list) - 1; i >= 0; i-- {
		x.list[i].nextWriter = nextWriter
		if x.list[i].written {
			nextWriter = i
		}
	}
	for i := range x.list {
		a := &x.list[i]
		after := func(j int) int {
			if a.written {
				return j + 1
			}
			return x.list[j].nextWriter // many may read one buffer, and need not be compared
		}
		for j := after(i); j < len(x.list) && x.list[j].from < a.to; j = after(j) {
			if b := &x.list[j]; a.owner != b.owner && x.touch(a, b) && !yield(a, b) {
				return
			}
		}
	}
}

// touch reports whether two extents whose bounds overlap share a byte.
func (x *extents) touch(a, b *extent) bool {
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
func (e *extent) placed() (*typemap.Map, uintptr) {
	if e.layout == nil {
		return typemap.Run(int(e.to - e.from)), e.from
	}
	from, _ := e.layout.Reach()
	return e.layout, e.from - uintptr(from)
}

func same(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
