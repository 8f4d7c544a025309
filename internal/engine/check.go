package engine

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/sched"
)

// MaxTag is the highest tag of a send or receive.
const MaxTag = math.MaxInt32

// checked is check's working memory.
type checked struct {
	plans   []*plan
	extents []extent
}

// An extent is memory that one call of a group uses.
type extent struct {
	from, to uintptr
	call     int
	written  bool
}

// check validates a group of calls and returns their plans, which are nil for sends and receives.
// The result is valid until the next check.
func (e *Engine) check(calls []Call) ([]*plan, *Fault) {
	e.checked.plans = e.checked.plans[:0]
	for i := range calls {
		var p *plan
		var err error
		if c := &calls[i]; c.Collective != 0 {
			p, err = e.checkCollective(c)
		} else {
			err = e.checkMessage(c)
		}
		if err != nil {
			return nil, &Fault{Op: calls[i].name(), Peer: NoPeer, Err: err}
		}
		e.checked.plans = append(e.checked.plans, p)
	}
	if len(calls) > 1 {
		if fault := e.checkApart(calls); fault != nil {
			return nil, fault
		}
	}
	return e.checked.plans, nil
}

func (e *Engine) checkMessage(c *Call) error {
	switch {
	case !c.Send && !c.Recv:
		return invalid("the Call is a zero value; make one with a constructor such as comm.AllReduce")
	case c.Peer < 0 || c.Peer >= e.Size:
		return invalid("there is no rank %d; give one from 0 to %d", c.Peer, e.Size-1)
	case c.Tag < 0 || c.Tag > MaxTag:
		return invalid("tag %d is out of range; give one from 0 to %d", c.Tag, MaxTag)
	case c.Algorithm != sched.Algorithm{}:
		return invalid("only collectives have algorithms; remove Using")
	}
	return nil
}

func (e *Engine) checkCollective(c *Call) (*plan, error) {
	key := planKey{collective: c.Collective, typ: c.Type, op: c.Op, algorithm: c.Algorithm}
	if c.Collective.Rooted() {
		if c.Peer < 0 || c.Peer >= e.Size {
			return nil, invalid("root %d is out of range; give one from 0 to %d", c.Peer, e.Size-1)
		}
		key.root = c.Peer
	}
	var err error
	switch {
	case c.Collective == sched.Broadcast:
		key.bytes = len(c.Dst)
	case c.Collective == sched.Reduce && c.Peer != e.Rank:
		key.bytes = len(c.Src)
	default:
		if err = e.checkLengths(c); err != nil {
			return nil, err
		}
		key.bytes = min(len(c.Dst), len(c.Src))
		if key.inPlace, err = e.checkOverlap(c); err != nil {
			return nil, err
		}
	}
	return e.plan(key)
}

func (e *Engine) checkLengths(c *Call) error {
	switch c.Collective {
	case sched.AllGather:
		if len(c.Dst) != e.Size*len(c.Src) {
			return invalid("dst has %d elements; it needs %d, which is %d ranks times the %d of src",
				c.count(c.Dst), e.Size*c.count(c.Src), e.Size, c.count(c.Src))
		}
	case sched.ReduceScatter:
		if len(c.Src) != e.Size*len(c.Dst) {
			return invalid("src has %d elements; it needs %d, which is %d ranks times the %d of dst",
				c.count(c.Src), e.Size*c.count(c.Dst), e.Size, c.count(c.Dst))
		}
	default:
		if len(c.Dst) != len(c.Src) {
			return invalid("dst has %d elements and src has %d; give them the same length", c.count(c.Dst), c.count(c.Src))
		}
		if c.Collective == sched.AllToAll && c.count(c.Src)%e.Size != 0 {
			return invalid("src has %d elements; give it a multiple of the %d ranks", c.count(c.Src), e.Size)
		}
	}
	return nil
}

// checkOverlap reports whether a call is in place, and refuses any other overlap.
func (e *Engine) checkOverlap(c *Call) (inPlace bool, err error) {
	dst, src := address(c.Dst), address(c.Src)
	if dst >= src+uintptr(len(c.Src)) || src >= dst+uintptr(len(c.Dst)) {
		return false, nil
	}
	way := "pass the same slice as both"
	switch c.Collective {
	case sched.AllGather:
		dst += uintptr(e.Rank * len(c.Src))
		way = "pass this rank's block of dst as src"
	case sched.ReduceScatter:
		src += uintptr(e.Rank * len(c.Dst))
		way = "pass this rank's block of src as dst"
	}
	if dst != src {
		return false, invalid("dst and src overlap; keep them apart or, to work in place, %s", way)
	}
	return true, nil
}

// checkApart refuses a group in which one call writes memory that another uses.
func (e *Engine) checkApart(calls []Call) *Fault {
	extents := e.checked.extents[:0]
	for i := range calls {
		for j, buf := range [...][]byte{calls[i].read(), calls[i].written(e.Rank)} {
			if len(buf) > 0 {
				extents = append(extents, extent{address(buf), address(buf) + uintptr(len(buf)), i, j == 1})
			}
		}
	}
	e.checked.extents = extents
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	for i, a := range extents {
		for _, b := range extents[i+1:] {
			if b.from >= a.to {
				break
			}
			if a.call != b.call && (a.written || b.written) {
				first, second := min(a.call, b.call), max(a.call, b.call)
				return &Fault{Op: calls[second].name(), Peer: NoPeer, Err: invalid(
					"calls %d (%s) and %d (%s) of the group overlap in memory that one of them writes; give each its own buffer",
					first+1, calls[first].name(), second+1, calls[second].name())}
			}
		}
	}
	return nil
}

// address is only for comparing. Buffers escape to the heap, where they do not move.
func address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }
