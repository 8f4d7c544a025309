package kernel

import (
	"runtime"
	"unsafe"

	"github.com/tutti/tutti/datatype"
)

// unalignedOK tells whether plain loads and stores work at any address.
const unalignedOK = runtime.GOARCH == "amd64" || runtime.GOARCH == "386" || runtime.GOARCH == "arm64" ||
	runtime.GOARCH == "ppc64le" || runtime.GOARCH == "s390x" || runtime.GOARCH == "wasm"

// Bytes returns the memory of s, without a copy.
func Bytes[T datatype.Number](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// view is the inverse of Bytes. The result may be unaligned, so its elements
// are reached only through load and store.
func view[T datatype.Number](b []byte) []T {
	var element T
	n := len(b) / int(unsafe.Sizeof(element))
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
	copy(Bytes(aligned[:]), Bytes(unsafe.Slice(p, 1)))
	return aligned[0]
}

func store[T datatype.Number](p *T, v T) {
	if unalignedOK {
		*p = v
		return
	}
	copy(Bytes(unsafe.Slice(p, 1)), Bytes([]T{v}))
}

// operands views the arguments of a Func.
func operands[T datatype.Number](dst, a, b []byte) (d, x, y []T) {
	return view[T](dst), view[T](a), view[T](b)
}
