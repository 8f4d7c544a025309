package kernel

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

// unalignedOK tells whether plain loads and stores work at any address.
const unalignedOK = runtime.GOARCH == "amd64" || runtime.GOARCH == "386" || runtime.GOARCH == "arm64" ||
	runtime.GOARCH == "ppc64le" || runtime.GOARCH == "s390x" || runtime.GOARCH == "wasm"

// view is the inverse of element.Bytes. The result may be unaligned, so its elements
// are reached only through load and store.
func view[T datatype.Number](b []byte) []T {
	var zero T
	n := len(b) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil // A *T made from b would reach past b's allocation.
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

func load[T datatype.Number](p *T) T {
	if unalignedOK {
		return *p
	}
	var aligned [1]T
	copy(element.Bytes(aligned[:]), element.Bytes(unsafe.Slice(p, 1)))
	return aligned[0]
}

func store[T datatype.Number](p *T, v T) {
	if unalignedOK {
		*p = v
		return
	}
	copy(element.Bytes(unsafe.Slice(p, 1)), element.Bytes([]T{v}))
}

// operands views the arguments of a Func.
func operands[T datatype.Number](dst, a, b []byte) (d, x, y []T) {
	return view[T](dst), view[T](a), view[T](b)
}

// batchBytes is how much a kernel stages at a time, to stay in the first-level cache.
const batchBytes = 4 << 10

// A scratch is working memory, aligned for any type. It is pooled because
// memory that is passed to a func value cannot be on the stack.
type scratch struct{ words []uint64 }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) release() { scratches.Put(s) }

// bytes returns n bytes of arbitrary content.
func (s *scratch) bytes(n int) []byte {
	if n > 8*len(s.words) {
		s.words = make([]uint64, (max(n, 2*batchBytes)+7)/8)
	}
	return element.Bytes(s.words)[:n]
}
