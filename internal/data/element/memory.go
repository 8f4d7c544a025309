package element

import "unsafe"

// Bytes returns the memory of s, without a copy. It must not be written unless T is free of pointers.
func Bytes[T any](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// Address returns where buf starts, for comparing. Buffers escape to the heap, where they do not move.
func Address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// Overlap reports whether two buffers share a byte.
func Overlap(a, b []byte) bool {
	return max(Address(a), Address(b)) < min(Address(a)+uintptr(len(a)), Address(b)+uintptr(len(b)))
}
