package typemap

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/tutti/tutti/internal/data/element"
)

// The constructors mean what those of the same name in package layout do, and their errors name those.

// Run returns one run of plain bytes. It is inlined, so that the result need not be allocated.
func Run(bytes int) *Map {
	bytes = max(bytes, 0)
	return &Map{root: piece{size: bytes}, bounds: bounds{upper: bytes}, element: element.Byte, align: 1}
}

// Of returns one whole element.
func Of(t *element.Type) *Map {
	if t.Err != nil {
		return invalid("Of", "%w", t.Err)
	}
	return new(leaf(t))
}

func leaf(t *element.Type) Map {
	return Map{root: piece{size: t.Size}, bounds: bounds{upper: t.Size}, element: t, align: t.Align}
}

// Contiguous returns count consecutive copies of a map.
func Contiguous(count int, of *Map) *Map {
	if count < 0 {
		return invalid("Contiguous", "count is %d; it must not be negative", count)
	}
	return named("Contiguous", of.orZero().block(count))
}

// Vector returns count blocks of blockLen copies, stride extents apart.
func Vector(count, blockLen, stride int, of *Map) *Map {
	return vector("Vector", count, blockLen, stride, of.Extent(), of)
}

// VectorBytes is Vector with the stride in bytes.
func VectorBytes(count, blockLen, stride int, of *Map) *Map {
	return vector("VectorBytes", count, blockLen, stride, 1, of)
}

func vector(name string, count, blockLen, stride, unit int, of *Map) *Map {
	if count < 0 || blockLen < 0 {
		return invalid(name, "count is %d and blockLen is %d; neither may be negative", count, blockLen)
	}
	return named(name, of.orZero().block(blockLen).repeated(count, stride, unit))
}

// Indexed returns blocks of blockLens[i] copies at offsets[i] extents.
func Indexed(blockLens, offsets []int, of *Map) *Map {
	return indexed("Indexed", blockLens, offsets, of.Extent(), of)
}

// IndexedBytes is Indexed with the offsets in bytes.
func IndexedBytes(blockLens, offsets []int, of *Map) *Map {
	return indexed("IndexedBytes", blockLens, offsets, 1, of)
}

func indexed(name string, blockLens, offsets []int, unit int, of *Map) *Map {
	if len(blockLens) != len(offsets) {
		return invalid(name, "there are %d blockLens and %d offsets; give one of each for every block", len(blockLens), len(offsets))
	}
	for i, n := range blockLens {
		if n < 0 {
			return invalid(name, "blockLens[%d] is %d; it must not be negative", i, n)
		}
	}
	of = of.orZero()
	if len(offsets) == 0 {
		return named(name, of.block(0))
	}
	var block Map
	return named(name, joined(len(offsets), func(i int) Map {
		// Equal blocks share a nest, which saves memory and lets even spacing become a loop.
		if i == 0 || blockLens[i] != blockLens[i-1] {
			block = of.block(blockLens[i])
		}
		return block.shifted(offsets[i], unit)
	}))
}

// Struct returns n members, each at its offset in bytes, padded to their alignment.
func Struct(n int, member func(i int) (offset int, m *Map)) *Map {
	return named("Struct", joined(n, func(i int) Map {
		offset, m := member(i)
		return m.orZero().shifted(offset, 1)
	}).padded())
}

// Subarray returns a box within a row-major array.
func Subarray(sizes, subsizes, starts []int, of *Map) *Map {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return invalid("Subarray", "there are %d sizes, %d subsizes and %d starts; give one of each for every axis, and at least one axis",
			len(sizes), len(subsizes), len(starts))
	}
	box := *of.orZero()
	for axis := len(sizes) - 1; axis >= 0; axis-- {
		size, subsize, start := sizes[axis], subsizes[axis], starts[axis]
		if size < 0 || subsize < 0 || start < 0 || subsize > size-start {
			return invalid("Subarray", "axis %d has size %d, subsize %d and start %d; none may be negative, and start+subsize must not exceed size",
				axis, size, subsize, start)
		}
		unit := box.Extent()
		box = box.block(subsize).shifted(start, unit).resized(0, size, unit)
	}
	return named("Subarray", box)
}

// Resized returns the same entries with sticky bounds.
func Resized(of *Map, lowerBound, extent int) *Map {
	return named("Resized", of.orZero().resized(lowerBound, extent, 1))
}

// At returns m, bounds and all, moved along by offset bytes.
func (m *Map) At(offset int) *Map { return named("Layout.At", m.orZero().shifted(offset, 1)) }

func invalid(constructor, format string, args ...any) *Map {
	return &Map{err: fmt.Errorf("layout.%s: %w", constructor, fmt.Errorf(format, args...))}
}

// named blames constructor for an error that names no constructor yet.
func named(constructor string, m Map) *Map {
	switch {
	case errors.Is(m.err, errOverflow):
		return invalid(constructor, "%v", m.err) // not wrapped, so that an outer constructor leaves it alone
	case errors.Is(m.err, zero.err):
		return invalid(constructor, "a part is a zero Layout; make it with layout.Of or another constructor")
	}
	return &m
}

// Field returns the field of struct t that a dotted path leads to, with t's bounds.
func Field(t reflect.Type, path string) *Map {
	if err := element.For(t).Err; err != nil {
		return invalid("Field", "%w", err)
	}
	inner, offset := t, 0
	for name := range strings.SplitSeq(path, ".") {
		if inner.Kind() != reflect.Struct {
			return invalid("Field", "%s is not a struct, so it has no field %q", inner, name)
		}
		field, ok := inner.FieldByName(name)
		if !ok {
			return invalid("Field", "%s has no field %q, or promotes more than one; check the path %q", inner, name, path)
		}
		// A promoted field's own offset counts from the struct that declares it.
		for _, i := range field.Index {
			step := inner.Field(i)
			inner, offset = step.Type, offset+int(step.Offset)
		}
	}
	count := 1
	for inner.Kind() == reflect.Array {
		inner, count = inner.Elem(), count*inner.Len()
	}
	e := element.For(inner)
	if e.Err != nil {
		return invalid("Field", "field %s of %s: %w", path, t, e.Err)
	}
	return named("Field", leaf(e).block(count).shifted(offset, 1).resized(0, int(t.Size()), 1))
}
