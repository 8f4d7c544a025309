package op

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/kernel"
)

// avgBatch is how many elements Apply widens at a time, to stay in cache.
const avgBatch = 512

// Apply sets dst[i] = a[i] o b[i] in this process, as a collective over two
// ranks would; Avg is the mean of the two. The slices must be equally long. dst
// may be a or b, but must not otherwise overlap them. After an error, dst is
// unchanged. Only Avg allocates, at most 16 KiB.
func Apply[T datatype.Number](dst, a, b []T, o Op) error {
	if len(a) != len(dst) || len(b) != len(dst) {
		return fmt.Errorf("op.Apply: dst, a and b have %d, %d and %d elements: make them equally long", len(dst), len(a), len(b))
	}
	out, x, y := kernel.Bytes(dst), kernel.Bytes(a), kernel.Bytes(b)
	if overlapPartly(out, x) || overlapPartly(out, y) {
		return errors.New("op.Apply: dst partly overlaps a or b: pass the very same slice, or a separate one")
	}
	r, err := kernel.For(kernel.Op(o), datatype.Of[T]())
	if err != nil {
		return fmt.Errorf("op.Apply: %w", err)
	}
	if r.Widen != nil {
		average(dst, a, b, r)
	} else {
		r.Combine(out, x, y)
	}
	return nil
}

func average[T datatype.Number](dst, a, b []T, r kernel.Reduction) {
	const ranks = 2
	scratch := make([]byte, ranks*min(len(dst), avgBatch)*r.Size)
	for start := 0; start < len(dst); start += avgBatch {
		end := min(start+avgBatch, len(dst))
		size := (end - start) * r.Size
		x, y := scratch[:size], scratch[size:2*size]
		r.Widen(x, kernel.Bytes(a[start:end]), ranks)
		r.Widen(y, kernel.Bytes(b[start:end]), ranks)
		r.Combine(x, x, y)
		r.Narrow(kernel.Bytes(dst[start:end]), x, ranks)
	}
}

// overlapPartly reports whether two equally long slices share some bytes but not all.
func overlapPartly(x, y []byte) bool {
	p, q := uintptr(unsafe.Pointer(unsafe.SliceData(x))), uintptr(unsafe.Pointer(unsafe.SliceData(y)))
	return p != q && max(p, q)-min(p, q) < uintptr(len(x))
}
