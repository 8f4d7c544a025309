package comm

import (
	"reflect"
	"unsafe"

	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/element"
)

// A Buffer is a slice, or a Buffer of package gpu. No constraint can say that and still let the element type be inferred,
// so any other type compiles, and makes a call that is [ErrInvalid].
//
// The elements may be of any type that holds no pointer: numbers, bools, and arrays and structs of those.
// In a collective, either all ranks give slices or all give device buffers. A message may go from one kind to the other.
type Buffer = any

// elementsOf returns the type of B's elements if it is a slice, and else nil.
func elementsOf[B Buffer]() *element.Type {
	if t := reflect.TypeFor[B](); t.Kind() == reflect.Slice {
		return element.For(t.Elem())
	}
	return nil
}

// bytesOf returns the memory of a B that is a slice of elem.
func bytesOf[B Buffer](buf B, elem *element.Type) []byte {
	header := *(*[]byte)(unsafe.Pointer(&buf))
	return unsafe.Slice(unsafe.SliceData(header), len(header)*elem.Size)
}

// onDevice gives a call buffers that are not slices. One that is not in parts is a list of one, or of none.
func onDevice[B Buffer](c Call, dst, src []B) Call {
	var zero B
	t := reflect.TypeFor[B]()
	typed, ok := any(zero).(device.Buffer)
	if !ok || t.Kind() != reflect.Struct {
		return c.invalid("a buffer cannot be of type %s; give a slice, such as array[:] or []T{x}, or a gpu.Buffer by value", t)
	}
	regions := func(buffers []B) []device.Region {
		all := make([]device.Region, len(buffers))
		for i, b := range buffers {
			all[i], _ = device.Open(any(b).(device.Buffer))
		}
		return all
	}
	_, c.call.Elem = device.Open(typed)
	device.Attach(&c.call, regions(dst), regions(src))
	return c
}
