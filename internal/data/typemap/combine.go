package typemap

import (
	"errors"

	"github.com/tutti/tutti/internal/data/element"
)

// Every constructor is made of the operations here. They pass on an operand's error, and rule out overflow
// before they build a piece.

var errOverflow = errors.New("a size or an offset overflows int; use smaller counts, strides and offsets")

// hasBounds is false for a map that takes no room, and so has no say in the bounds of one that holds it.
func (m Map) hasBounds() bool { return m.root.size > 0 || m.bounds.sticky }

// repeated returns count copies of m, step*unit bytes apart.
func (m Map) repeated(count, step, unit int) Map {
	if m.err != nil {
		return m
	}
	if count == 0 || !m.hasBounds() {
		return Map{element: m.element}
	}
	var a arithmetic
	stride := a.mul(step, unit)
	travel := a.mul(count-1, stride)
	back, forth := min(travel, 0), max(travel, 0)
	m.bounds.lower, m.bounds.upper = a.add(m.bounds.lower, back), a.add(m.bounds.upper, forth)
	a.sub(m.bounds.upper, m.bounds.lower)
	if m.root.size > 0 {
		a.mul(count, m.root.size)
		a.sub(a.add(m.root.end(), forth), a.add(m.root.offset, back))
	}
	if a.overflowed {
		return Map{err: errOverflow}
	}
	if m.root.size > 0 {
		m.root = loop(count, stride, m.root)
	}
	return m
}

// block returns count consecutive copies of m.
func (m Map) block(count int) Map { return m.repeated(count, 1, m.Extent()) }

// shifted returns m moved along by steps*unit bytes.
func (m Map) shifted(steps, unit int) Map {
	if !m.hasBounds() {
		return m
	}
	var a arithmetic
	by := a.mul(steps, unit)
	m.bounds.lower, m.bounds.upper = a.add(m.bounds.lower, by), a.add(m.bounds.upper, by)
	if m.root.size > 0 {
		a.add(m.root.end(), by)
		m.root.offset = a.add(m.root.offset, by)
	}
	if a.overflowed {
		return Map{err: errOverflow}
	}
	return m
}

// resized returns m with sticky bounds, steps*unit bytes apart.
func (m Map) resized(lower, steps, unit int) Map {
	if m.err != nil {
		return m
	}
	var a arithmetic
	m.bounds = bounds{lower, a.add(lower, a.mul(steps, unit)), true}
	if a.overflowed {
		return Map{err: errOverflow}
	}
	return m
}

// padded returns m with its extent rounded up to its alignment, unless its bounds are sticky.
func (m Map) padded() Map {
	if m.root.size == 0 || m.bounds.sticky {
		return m
	}
	var a arithmetic
	m.bounds.upper = a.add(m.bounds.upper, (m.align-m.Extent()%m.align)%m.align)
	a.sub(m.bounds.upper, m.bounds.lower)
	if a.overflowed {
		return Map{err: errOverflow}
	}
	return m
}

// joined returns part(0) to part(n-1), one after another.
func joined(n int, part func(i int) Map) Map {
	var (
		whole          Map
		pieces         list
		stretches      []element.Stretch
		size, from, to int
		a              arithmetic
	)
	for i := range n {
		m := part(i)
		if m.err != nil {
			return m
		}
		switch bounded := size > 0 || whole.bounds.sticky; {
		case !m.hasBounds(), whole.bounds.sticky && !m.bounds.sticky:
		case !bounded, m.bounds.sticky && !whole.bounds.sticky:
			whole.bounds = m.bounds
		default:
			whole.bounds.lower = min(whole.bounds.lower, m.bounds.lower)
			whole.bounds.upper = max(whole.bounds.upper, m.bounds.upper)
		}
		if m.root.size == 0 {
			whole.element = commonElement(whole.element, m.element) // which counts only if every part is empty
			continue
		}
		if size == 0 {
			from, to = m.Reach()
		}
		from, to, size = min(from, m.root.offset), max(to, m.root.end()), a.add(size, m.root.size)
		if len(stretches) == 0 || stretches[len(stretches)-1].Of != m.element {
			stretches = append(stretches, element.Stretch{Of: m.element})
		}
		stretches[len(stretches)-1].Bytes += m.root.size
		whole.align = max(whole.align, m.align)
		pieces.add(m.root)
	}
	a.sub(to, from)
	a.sub(whole.bounds.upper, whole.bounds.lower)
	if a.overflowed {
		return Map{err: errOverflow}
	}
	if size > 0 {
		whole.element = element.Join(stretches)
	}
	whole.root = pieces.finish()
	return whole
}

// commonElement returns the type that describes both a and b, either of which may be nil for none.
func commonElement(a, b *element.Type) *element.Type {
	switch {
	case a == nil:
		return b
	case b == nil || a == b:
		return a
	}
	return element.Byte
}
