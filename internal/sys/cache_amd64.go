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

// Claim asks for the cache line of p, in order to write it.
//
//go:noescape
func Claim(p *byte)

// CanStream reports whether Stream differs from copy.
func CanStream() bool { return cpu.X86.HasAVX }

// Stream is copy, but writes to memory past the caches. dst must be at least as long as src, and apart from it.
func Stream(dst, src []byte) {
	lines := 0
	if CanStream() && uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%32 == 0 {
		lines = len(src) &^ 63
		streamLines(dst[:lines], src[:lines])
	}
	copy(dst[lines:], src[lines:])
}

//go:noescape
func streamLines(dst, src []byte)
