// Package layout describes scattered parts of a slice, such as a column of a matrix, a face of a grid or one field
// of many structs, so that they can travel as one message. Layouts are MPI's derived datatypes.
//
// A layout is applied once, with its origin at the first byte of the slice. There is no separate count: repeat a
// layout with [Contiguous]. Package comm takes them like this:
//
//	cell := layout.Of[float64]()
//	face := layout.Subarray([]int{n, n, n}, []int{n, n, 1}, []int{0, 0, 1}, cell)
//	ghost := layout.Subarray([]int{n, n, n}, []int{n, n, 1}, []int{0, 0, n - 1}, cell)
//	err := c.Do(ctx, comm.Send(grid, to, tag).From(face), comm.Recv(grid, from, tag).Into(ghost))
//
// Constructors return no error, so that they nest. An invalid argument is carried inside the result, and shows in
// [Layout.Err] and in any call that uses it. Constructors keep none of the slices they are given.
//
// # Bounds
//
// Besides its entries, a layout has a lower bound and an extent, which is the distance from one copy of it to the
// next. Its bounds enclose those of its parts. The bounds that [Resized], [Subarray] and [Field] set are sticky, as
// in MPI: where any part has such bounds, the other parts' do not count. Strides, offsets and extents may be negative,
// but in use every entry must lie within the slice.
package layout

import (
	"reflect"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
)

// A Layout is a sequence of elements at offsets from an origin. It is immutable, cheap to copy and safe for
// concurrent use. Building one compiles it, so keep it for reuse. The zero Layout is invalid.
type Layout typemap.Handle

func wrap(m *typemap.Map) Layout { return Layout(typemap.Wrap(m)) }

func (l Layout) compiled() *typemap.Map { return typemap.Handle(l).Map() }

// Err says why l is invalid, or is nil. An invalid layout's size and bounds are zero.
func (l Layout) Err() error { return l.compiled().Err() }

// Size returns the number of bytes that l packs into.
func (l Layout) Size() int { return l.compiled().Size() }

// LowerBound returns the offset in bytes at which l's extent begins.
func (l Layout) LowerBound() int { return l.compiled().LowerBound() }

// Extent returns the distance in bytes between consecutive copies of l.
func (l Layout) Extent() int { return l.compiled().Extent() }

// At returns l with its entries and bounds moved along by offsetBytes.
func (l Layout) At(offsetBytes int) Layout { return wrap(l.compiled().At(offsetBytes)) }

// Of returns one whole element of T, padding included. T must hold no pointer.
func Of[T any]() Layout { return wrap(typemap.Of(element.Of[T]())) }

// Field returns one field of the struct T, with T's extent. The name may be a path, like "Position.X".
// An array field counts as its elements, so an array of numbers can be reduced. T must hold no pointer.
func Field[T any](name string) Layout { return wrap(typemap.Field(reflect.TypeFor[T](), name)) }

// Contiguous returns count consecutive copies of a layout.
func Contiguous(count int, of Layout) Layout { return wrap(typemap.Contiguous(count, of.compiled())) }

// Vector returns count blocks, each of blockLen consecutive copies of a layout.
// The blocks start stride extents of that layout apart.
func Vector(count, blockLen, stride int, of Layout) Layout {
	return wrap(typemap.Vector(count, blockLen, stride, of.compiled()))
}

// VectorBytes is [Vector] with the stride in bytes.
func VectorBytes(count, blockLen, strideBytes int, of Layout) Layout {
	return wrap(typemap.VectorBytes(count, blockLen, strideBytes, of.compiled()))
}

// Indexed returns blocks in the order given. Block i is blockLens[i] consecutive copies of a layout,
// and starts offsets[i] extents of that layout from the origin.
func Indexed(blockLens, offsets []int, of Layout) Layout {
	return wrap(typemap.Indexed(blockLens, offsets, of.compiled()))
}

// IndexedBytes is [Indexed] with the offsets in bytes.
func IndexedBytes(blockLens, offsetsBytes []int, of Layout) Layout {
	return wrap(typemap.IndexedBytes(blockLens, offsetsBytes, of.compiled()))
}

// A Member is one part of a [Struct].
type Member struct {
	Offset int // in bytes
	Layout Layout
}

// Struct returns its members in the order given. Unless its bounds are sticky, its extent is rounded up to the
// strictest alignment among its elements. A number counts as aligned to its size, or a complex one to half of that,
// even where Go aligns it less; members made by [Field] give a Go struct's extent on every platform.
func Struct(members ...Member) Layout {
	return wrap(typemap.Struct(len(members), func(i int) (int, *typemap.Map) {
		return members[i].Offset, members[i].Layout.compiled()
	}))
}

// Subarray returns a box within a row-major array of copies of a layout. Along axis i the array has sizes[i] copies,
// and the box has subsizes[i], from starts[i] on. The lower bound is 0, and the extent is the whole array's.
func Subarray(sizes, subsizes, starts []int, of Layout) Layout {
	return wrap(typemap.Subarray(sizes, subsizes, starts, of.compiled()))
}

// Resized returns a layout's entries with another lower bound and extent, both in bytes.
func Resized(of Layout, lowerBound, extent int) Layout {
	return wrap(typemap.Resized(of.compiled(), lowerBound, extent))
}
