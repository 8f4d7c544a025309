//go:build !noasm && !race

package sys

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Pause tells the CPU that the caller is spinning, which spares a sibling hyperthread.
func Pause()

// Prefetch asks for b to be brought into the cache.
//
//go:noescape
func Prefetch(b []byte)

// PrefetchForWrite prefetches the cache line of p for writing.
//
//go:noescape
func PrefetchForWrite(p *byte)

// CanStream reports whether Stream differs from copy.
func CanStream() bool { return cpu.X86.HasAVX }

// Stream is copy, but with non-temporal stores, which bypass the caches. dst must be at least as long as src, and not overlap it.
func Stream(dst, src []byte) {
	if CanStream() {
		head := copy(dst[:min(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%64, uintptr(len(src)))], src)
		end := head + (len(src)-head)&^63
		streamLines(dst[head:end], src[head:end])
		dst, src = dst[end:], src[end:]
	}
	copy(dst, src)
}

//go:noescape
func streamLines(dst, src []byte)
