package typemap

import "unsafe"

// A series locates evenly spaced runs in memory.
type series struct {
	memory        []byte
	first, stride int
}

// start returns the address of the first of count runs, having checked the bounds of that and the last.
func (s series) start(count, size int) unsafe.Pointer {
	_ = s.memory[max(s.first, s.first+(count-1)*s.stride)+size-1]
	_ = s.memory[s.first+(count-1)*s.stride]
	return unsafe.Pointer(&s.memory[s.first])
}

// moveRuns copies count runs of size bytes.
func moveRuns(count, size int, packed, buf series, d direction) {
	if count == 0 {
		return
	}
	dst, src := &packed, &buf
	if d == toBuffer {
		dst, src = src, dst
	}
	to, from := dst.start(count, size), src.start(count, size)
	switch size {
	case 1:
		copyWords[[1]byte](to, from, dst.stride, src.stride, count)
	case 2:
		copyWords[[2]byte](to, from, dst.stride, src.stride, count)
	case 4:
		copyWords[[4]byte](to, from, dst.stride, src.stride, count)
	case 8:
		copyWords[[8]byte](to, from, dst.stride, src.stride, count)
	case 16:
		copyWords[[16]byte](to, from, dst.stride, src.stride, count)
	default:
		for i := range count {
			copy(dst.memory[dst.first+i*dst.stride:][:size], src.memory[src.first+i*src.stride:])
		}
	}
}

// copyWords is one load and one store a run; on slices, bounds checks would outweigh those.
// Word is an array of bytes, since runs need not be aligned.
func copyWords[Word any](dst, src unsafe.Pointer, dstStride, srcStride, count int) {
	// The offsets advance, not the pointers, which must never leave their allocations.
	for to, from := 0, 0; count > 0; count-- {
		*(*Word)(unsafe.Add(dst, to)) = *(*Word)(unsafe.Add(src, from))
		to, from = to+dstStride, from+srcStride
	}
}
