package typemap

import "sort"

// Overlap reports whether a, at offset 0, shares a byte with b, at offset shift. An invalid map has no bytes.
//
// Maps whose reaches are apart take constant time, as do loops of one stride, like parallel faces of a grid.
// Others take time linear in their runs at worst, once each has been sorted on its first use.
func Overlap(a, b *Map, shift int) bool {
	x, y := a.orZero().root, b.orZero().root
	if x.size == 0 || y.size == 0 {
		return false
	}
	// The distance is added up in two orders. If it fits in an int, at least one of them does not overflow.
	var one, other arithmetic
	distance := one.sub(one.add(y.offset, shift), x.offset)
	other.add(other.sub(y.offset, x.offset), shift)
	if one.overflowed && other.overflowed || distance >= x.span() || distance <= -y.span() {
		return false
	}
	return placed{x.footprint(), uint(max(-distance, 0))}.meets(placed{y.footprint(), uint(max(distance, 0))})
}

// placed is an ascending piece at an absolute position, which is unsigned so that two spans fit.
type placed struct {
	piece piece
	from  uint
}

func (p placed) to() uint { return p.from + uint(p.piece.span()) }

func (p placed) child(i int) placed {
	child := p.piece.child(i)
	return placed{child, p.from + uint(child.offset)}
}

// skip returns the first child from i on that ends after position, or the number of children.
func (p placed) skip(i int, position uint) int {
	n := p.piece.children()
	if i == n || p.child(i).to() > position {
		return i
	}
	if p.piece.isLoop() {
		return int(min(uint(n), (position-p.child(0).to())/uint(p.piece.nest.stride)+1))
	}
	// Gallop, so that the cost follows the distance skipped.
	step := 1
	for i+step < n && p.child(i+step).to() <= position {
		i, step = i+step, 2*step
	}
	return i + sort.Search(min(step, n-i), func(k int) bool { return p.child(i+k).to() > position })
}

func (p placed) meets(q placed) bool {
	if q.from < p.from {
		p, q = q, p
	}
	switch {
	case p.to() <= q.from:
		return false
	case p.piece.isRun(), p.from == q.from:
		return true // both hold q's lowest byte
	case p.piece.isLoop() && q.piece.isLoop() && p.piece.nest.stride == q.piece.nest.stride:
		// Every copy in q lies among those in p as the first does, and that can meet only two.
		i, first := p.skip(0, q.from), q.child(0)
		return p.child(i).meets(first) || i+1 < p.piece.children() && p.child(i+1).meets(first)
	}
	for i, j := p.skip(0, q.from), 0; i < p.piece.children() && j < q.piece.children(); {
		x, y := p.child(i), q.child(j)
		switch {
		case x.meets(y):
			return true
		case x.to() <= y.to():
			i = p.skip(i+1, y.from)
		default:
			j = q.skip(j+1, x.from)
		}
	}
	return false
}
