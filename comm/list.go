package comm

import (
	"reflect"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// isList reports whether a buffer is a slice of buffers.
func isList[B Buffer](buf B) bool {
	t := reflect.TypeOf(buf)
	if t == nil || t.Kind() != reflect.Slice {
		return false
	}
	item := t.Elem()
	return item.Kind() == reflect.Slice || item.Kind() == reflect.Interface || item.Implements(reflect.TypeFor[deviceBuffer]())
}

// withLists sets the buffers of a call whose dst is a list.
func withLists(c Call, dst, src any) Call {
	if c.call.Collective == sched.Broadcast {
		src = nil
	} else if reflect.TypeOf(src) != reflect.TypeOf(dst) {
		return c.invalid("one buffer is a %T and another a %T; give them one type", dst, src)
	}
	list := new(call.List)
	c.call.Extra = &call.Extra{List: list}
	if item := reflect.TypeOf(dst).Elem(); item.Kind() == reflect.Slice {
		c.call.Elem = element.For(item.Elem())
		c.call.Extra.DstParts = slicesIn(dst, c.call.Elem)
		c.call.Extra.SrcParts = c.call.Extra.DstParts
		if !sameList(dst, src) {
			c.call.Extra.SrcParts = slicesIn(src, c.call.Elem)
		}
	} else if reflect.ValueOf(dst).Len() == 0 {
		return c.invalid("the list is empty, so its elements have no type; give an empty list of slices, such as [][]float32{}")
	} else {
		c = withBuffers(c, buffersIn(dst), buffersIn(src))
	}
	list.Set(c.call.Extra.DstParts)
	return c
}

// sameList reports whether src, which may be nil, is the very list that dst is.
func sameList(dst, src any) bool {
	a, b := reflect.ValueOf(dst), reflect.ValueOf(src)
	return src != nil && a.Len() == b.Len() && a.UnsafePointer() == b.UnsafePointer()
}

// slicesIn returns the memory of each item in a list of slices of elem, which may be nil.
func slicesIn(list any, elem *element.Type) [][]byte {
	if list == nil {
		return nil
	}
	held := reflect.ValueOf(list)
	parts := make([][]byte, held.Len())
	for i, header := range unsafe.Slice((*[]byte)(held.UnsafePointer()), len(parts)) {
		parts[i] = unsafe.Slice(unsafe.SliceData(header), len(header)*elem.Size)
	}
	return parts
}

// buffersIn returns the items of a list, which may be nil.
func buffersIn(list any) (items []any) {
	if list != nil {
		for _, item := range reflect.ValueOf(list).Seq2() {
			items = append(items, item.Interface())
		}
	}
	return items
}
