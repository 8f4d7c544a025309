package typemap

import (
	"slices"
	"sync"
)

// A piece is a sequence of bytes in a buffer. The zero piece is the only empty one.
//
// Offsets locate the lowest byte, which need not be the first to be packed, and count from the lowest byte of the
// enclosing piece. So once a piece's span is known to fit in an int, nothing inside it can overflow.
type piece struct {
	offset int
	size   int   // packed bytes
	nest   *nest // nil for a run of consecutive bytes
}

// A nest is the inside of a loop or a list. Pieces share it, wherever they lie.
type nest struct {
	span int // from the lowest byte to after the highest

	count, stride int     // a loop's copies, at least two, and the distance between them
	body          piece   // a loop's first copy
	parts         []piece // a list's pieces, at least two

	// ascending means that at every level each child lies wholly after the one before.
	ascending bool
	sortOnce  sync.Once
	sorted    piece // see footprint
}

func (p piece) isRun() bool  { return p.nest == nil }
func (p piece) isLoop() bool { return p.nest != nil && p.nest.parts == nil }
func (p piece) isList() bool { return p.nest != nil && p.nest.parts != nil }

// isFewRuns reports whether p is a list simple enough to be spliced into another, or copied a part at a time.
func (p piece) isFewRuns() bool {
	const few = 8
	return p.isList() && len(p.nest.parts) <= few &&
		!slices.ContainsFunc(p.nest.parts, func(part piece) bool { return !part.isRun() })
}

func (p piece) ascends() bool { return p.isRun() || p.nest.ascending }

func (p piece) span() int {
	if p.isRun() {
		return p.size
	}
	return p.nest.span
}

func (p piece) end() int { return p.offset + p.span() }

func (p piece) at(offset int) piece {
	p.offset = offset
	return p
}

// children counts the copies of a loop or the parts of a list. A run is its own only child.
func (p piece) children() int {
	if p.isRun() {
		return 1
	}
	return max(p.nest.count, len(p.nest.parts))
}

func (p piece) child(i int) piece {
	switch n := p.nest; {
	case p.isRun():
		return p.at(0)
	case p.isList():
		return n.parts[i]
	default:
		return n.body.at(n.body.offset + i*n.stride)
	}
}

// loop returns count copies of body, stride bytes apart. Neither count nor body is zero.
func loop(count, stride int, body piece) piece {
	size, travel := count*body.size, (count-1)*stride
	switch {
	case count == 1:
		return body
	case body.isRun() && stride == body.size:
		return piece{offset: body.offset, size: size}
	}
	back := max(-travel, 0)
	n := &nest{span: body.span() + max(travel, -travel), count: count, stride: stride, body: body.at(back)}
	if inner := body.nest; body.isLoop() && stride%inner.count == 0 && stride/inner.count == inner.stride {
		// Each copy carries on where the one before stopped.
		n.count, n.stride, n.body = count*inner.count, inner.stride, inner.body.at(back+inner.body.offset)
	}
	n.ascending = n.body.ascends() && n.stride >= n.body.span()
	return piece{body.offset - back, size, n}
}

// A list collects pieces in packing order.
type list []piece

func (l *list) add(p piece) {
	last := len(*l) - 1
	switch {
	case p.size == 0:
	case p.isFewRuns():
		for _, part := range p.nest.parts {
			l.add(part.at(p.offset + part.offset))
		}
	case p.isRun() && last >= 0 && (*l)[last].isRun() && (*l)[last].end() == p.offset:
		(*l)[last].size += p.size
	default:
		*l = append(*l, p)
	}
}

// finish returns the whole as one piece, which takes over l's memory.
func (l list) finish() piece {
	switch {
	case len(l) == 0:
		return piece{}
	case len(l) == 1:
		return l[0]
	case l.isRegular():
		return loop(len(l), l[1].offset-l[0].offset, l[0])
	}
	from, to, size, ascending := l[0].offset, l[0].offset, 0, true
	for _, p := range l {
		ascending = ascending && p.ascends() && p.offset >= to
		from, to, size = min(from, p.offset), max(to, p.end()), size+p.size
	}
	for i := range l {
		l[i].offset -= from
	}
	return piece{from, size, &nest{span: to - from, parts: l, ascending: ascending}}
}

// isRegular reports whether l is one piece repeated at a fixed distance.
func (l list) isRegular() bool {
	stride := l[1].offset - l[0].offset
	for i, p := range l[1:] {
		if p != l[i].at(l[i].offset+stride) {
			return false
		}
	}
	return true
}
