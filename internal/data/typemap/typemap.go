// Package typemap is the compiled form of a layout: which bytes of a buffer travel, and in what order.
//
// A Map is a tree of runs, loops and lists, simplified as it is built, so that its size follows the description
// and not the data. Constructors return no error: an invalid Map carries its own, and has no entries.
package typemap

import (
	"errors"
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/data/element"
)

// A Map is immutable, and safe for concurrent use. A nil *Map is invalid.
type Map struct {
	err     error
	root    piece
	bounds  bounds
	element *element.Type
	align   int // the strictest of its leaves
}

// bounds say where the next copy of a map goes. upper may be below lower.
type bounds struct {
	lower, upper int
	sticky       bool // set outright, so they override those that follow from entries
}

// A Handle is the underlying type of layout.Layout. Package comm converts a Layout to a Handle to get its Map, which
// keeps Map out of the public API.
type Handle struct{ m *Map }

// Wrap returns the Handle of m.
func Wrap(m *Map) Handle { return Handle{m} }

// Map returns what was wrapped, or nil for the zero Handle.
func (h Handle) Map() *Map { return h.m }

var zero = Map{err: errors.New("the Layout is zero; make one with layout.Of or another constructor")}

func (m *Map) orZero() *Map {
	if m == nil {
		return &zero
	}
	return m
}

// Err says why m is invalid, or is nil.
func (m *Map) Err() error { return m.orZero().err }

// Size returns the number of packed bytes.
func (m *Map) Size() int { return m.orZero().root.size }

// LowerBound returns the offset in bytes at which m's extent begins.
func (m *Map) LowerBound() int { return m.orZero().bounds.lower }

// Extent returns the distance in bytes between consecutive copies of m. It may be negative.
func (m *Map) Extent() int {
	b := m.orZero().bounds
	return b.upper - b.lower
}

// Typed reports whether m was built on any element type, if only on zero copies of it.
func (m *Map) Typed() bool { return m.orZero().element != nil }

// Element returns the type that m's packed bytes repeat, or element.Byte if there is no such type.
// Zero copies of a type still have that type.
func (m *Map) Element() *element.Type {
	if e := m.orZero().element; e != nil {
		return e
	}
	return element.Byte
}

// Reach returns the first byte that m touches and the one after the last, or 0, 0 if it is empty.
func (m *Map) Reach() (from, to int) {
	root := m.orZero().root
	return root.offset, root.end()
}

// Check says why m cannot be applied to a buffer of bufBytes, or is nil.
// If the buffer is written, no two entries may share a byte; that is worked out once.
func (m *Map) Check(bufBytes int, written bool) error {
	if err := m.Err(); err != nil {
		return err
	}
	switch from, to := m.Reach(); {
	case from < 0:
		return fmt.Errorf("the layout starts at byte %d, before the buffer; move it along with At", from)
	case to > bufBytes:
		return fmt.Errorf("the layout needs a buffer of %d bytes, but this one has %d", to, bufBytes)
	case written && m.root.coversTwice():
		return errors.New("the layout covers some bytes twice, so it can be read but not written; keep its blocks apart")
	}
	return nil
}

// arithmetic remembers whether any of its results overflowed, so that a formula needs one test.
type arithmetic struct{ overflowed bool }

func (a *arithmetic) add(x, y int) int {
	sum := x + y
	a.overflowed = a.overflowed || (sum < x) != (y < 0)
	return sum
}

func (a *arithmetic) sub(x, y int) int {
	difference := x - y
	a.overflowed = a.overflowed || (difference > x) != (y < 0)
	return difference
}

func (a *arithmetic) mul(x, y int) int {
	product := x * y
	a.overflowed = a.overflowed || (x != 0 && product/x != y) || (x == -1 && y == math.MinInt)
	return product
}
