package comm

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A Buffer is a slice, or a Buffer of package gpu. Any other type compiles too, since no constraint can express this,
// but the call then fails with [ErrInvalid]. An interface value, such as an any, is treated as the buffer that it holds,
// and may be nil where the buffer is ignored.
//
// The elements may be of any type that holds no pointer: numbers, bools, and arrays and structs of those.
// In a collective, either all ranks give slices or all give device buffers. A message may go from one kind to the other.
//
// [AllReduce] and [Broadcast] also take a list of slices or of device buffers with one element type, such as a [][]float32 or a []any.
// It counts as one slice with all their elements end to end, so short ones share their messages.
// The slices may have any lengths, which must be the same on every rank. The call keeps its own copy of the list.
type Buffer = any

// A deviceBuffer is a Buffer of package gpu. It brings the code that runs a call on it, so a program without one links no GPU code.
type deviceBuffer interface {
	// Attach describes the buffer and, unless to is nil, adds it to that call's device operation.
	// The memory gives only an address and a length, and must not be read.
	Attach(to *call.Extra) (memory []byte, elem *element.Type)
}

// elementsOf returns the type of B's elements if it is a slice, and else nil.
func elementsOf[B Buffer]() *element.Type {
	if elem := element.OfBuiltinSlice((*B)(nil)); elem != nil {
		return elem
	}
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

// withBuffers sets the buffers of a call when B is an interface or a device buffer.
// dst and src each list the parts of an uneven buffer, or hold the one whole buffer, or are empty if the call has none.
func withBuffers[B Buffer](c Call, dst, src []B) Call {
	var common reflect.Type
	if t := reflect.TypeFor[B](); t.Kind() != reflect.Interface {
		var zero B
		common, c.call.Elem = t, elementsIn(zero)
	}
	for _, side := range [...][]B{dst, src} {
		for _, buf := range side {
			switch t := reflect.TypeOf(buf); {
			case t == nil || t == common:
			case common == nil:
				common, c.call.Elem = t, elementsIn(buf)
			case t.Kind() != common.Kind() || elementsIn(buf) != c.call.Elem:
				return c.invalid("one buffer is a %s and another a %s; give them one type", common, t)
			}
		}
	}
	switch lacking := lacks(&c.call, dst, src); {
	case common != nil && c.call.Elem == nil:
		return c.invalid("a buffer cannot be of type %s; give a slice, such as array[:] or []T{x}, or a gpu.Buffer by value", common)
	case common == nil && c.call.Collective == 0 && c.call.Peer == NoRank:
		c.call.Elem = element.Byte
	case common == nil || lacking:
		return c.invalid("a buffer that the call needs is a nil interface; give a slice, even an empty one, or a gpu.Buffer")
	case common.Kind() == reflect.Slice:
		setSlices(&c.call, dst, src)
	default:
		extra := c.call.Extras() // a copy, since calls may share theirs
		c.call.Extra = &extra
		setSlices(&c.call, dst, src)
		for _, buf := range slices.Concat(dst, src) {
			if onDevice, ok := any(buf).(deviceBuffer); ok {
				onDevice.Attach(&extra)
			}
		}
	}
	return c
}

// elementsIn returns the type of a buffer's elements, or nil if it is no buffer.
func elementsIn(buf any) *element.Type {
	t := reflect.TypeOf(buf)
	if t.Kind() == reflect.Slice {
		return element.For(t.Elem())
	}
	if onDevice, ok := buf.(deviceBuffer); ok && t.Kind() == reflect.Struct {
		_, elem := onDevice.Attach(nil)
		return elem
	}
	return nil
}

// lacks reports whether a buffer that every rank needs is a nil interface. A nil part, or a nil buffer that only the root
// needs, counts as empty, and is left to the check of lengths.
func lacks[B Buffer](c *call.Call, dst, src []B) bool {
	partedDst, partedSrc := c.Parted()
	return len(dst) > 0 && !partedDst && c.Collective != sched.Reduce && c.Collective != sched.Gather && reflect.TypeOf(dst[0]) == nil ||
		len(src) > 0 && !partedSrc && c.Collective != sched.Scatter && reflect.TypeOf(src[0]) == nil
}

// setSlices points a call at the memory of its buffers, which have the call's element type or are nil interfaces.
func setSlices[B Buffer](c *call.Call, dst, src []B) {
	partedDst, partedSrc := c.Parted()
	if partedDst {
		c.Extra.DstParts = partsOf(dst, c.Elem)
	} else if len(dst) > 0 {
		c.Dst = memoryOf(dst[0], c.Elem)
	}
	if partedSrc {
		c.Extra.SrcParts = partsOf(src, c.Elem)
	} else if len(src) > 0 {
		c.Src = memoryOf(src[0], c.Elem)
	}
}

func partsOf[B Buffer](parts []B, elem *element.Type) [][]byte {
	bytes := make([][]byte, len(parts))
	for i, part := range parts {
		bytes[i] = memoryOf(part, elem)
	}
	return bytes
}

// memoryOf is bytesOf for a B that may also be an interface or a device buffer.
func memoryOf[B Buffer](buf B, elem *element.Type) []byte {
	if reflect.TypeFor[B]().Kind() == reflect.Slice {
		return bytesOf(buf, elem)
	}
	switch held := reflect.ValueOf(buf); held.Kind() {
	case reflect.Slice:
		return unsafe.Slice((*byte)(held.UnsafePointer()), held.Len()*elem.Size)
	case reflect.Struct:
		memory, _ := any(buf).(deviceBuffer).Attach(nil)
		return memory
	}
	return nil
}
