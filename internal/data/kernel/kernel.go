// Package kernel holds the element-wise loops behind reductions: portable Go
// for every platform, with generated AVX2 twins for amd64 and NEON twins for arm64.
//
// Ranks cut the same data into different pieces, perhaps on different
// processors, and must end with identical bits. IEEE 754 fixes every result
// but the sign and payload of a NaN, so each kernel writes one NaN only, the
// one with every bit set. Twins then agree bit for bit, and a op b is b op a.
// MinLoc and MaxLoc compute nothing: they copy the winner of a total order.
package kernel

//go:generate go run -C ../../../tools/kernelgen . -out ../../internal/data/kernel/avx2_amd64.s -stubs ../../internal/data/kernel/avx2_amd64.go -pkg kernel

import "github.com/tutti/tutti/datatype"

// Func sets dst[i] = a[i] op b[i]. The operands have equal lengths, hold a
// whole number of elements, and may be empty or unaligned. dst may be exactly
// a or exactly b, but must not otherwise overlap them.
type Func func(dst, a, b []byte)

// Reduction is one operation on one element type.
type Reduction struct {
	// Combine merges two runs of Size-byte elements.
	Combine Func
	// Size is the bytes in one element as it is combined and travels.
	Size int
	// Widen turns a rank's input into Size-byte elements, and Narrow turns
	// their total over 1 to 65536 ranks into the result. Both are set, or both
	// nil. dst and src hold equally many elements and may be unaligned; they
	// may be the same slice if Size is the size of the element type.
	Widen, Narrow func(dst, src []byte, ranks int)
}

// Apply sets dst[i] = a[i] op b[i] as a collective over two ranks would. The elements are the caller's, of size bytes.
func (r Reduction) Apply(dst, a, b []byte, size int) {
	if r.Widen == nil {
		r.Combine(dst, a, b)
		return
	}
	const ranks = 2
	memory := borrowScratch()
	defer memory.release()
	batch := max(batchBytes/r.Size, 1)
	both := memory.bytes(ranks * batch * r.Size)
	for len(dst) > 0 {
		count := min(len(dst)/size, batch)
		n, x, y := count*size, both[:count*r.Size], both[count*r.Size:][:count*r.Size]
		r.Widen(x, a[:n], ranks)
		r.Widen(y, b[:n], ranks)
		r.Combine(x, x, y)
		r.Narrow(dst[:n], x, ranks)
		dst, a, b = dst[n:], a[n:], b[n:]
	}
}

// A converter is a Widen or a Narrow.
type converter = func(dst, src []byte, ranks int)

const typeLimit = datatype.Complex128 + 1

// table holds the Reductions of numbers that need no argument, by operation code and element type.
type table [codeLimit][typeLimit]Reduction

var selected, selectedName = fastestTable()

// Name returns the kernels in use: "avx2", "neon" or "portable".
func Name() string { return selectedName }
