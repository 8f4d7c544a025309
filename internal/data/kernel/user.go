package kernel

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
)

// User returns the Op that runs f, which is given aligned slices and never empty ones.
func User[T any](f func(dst, a, b []T)) Op {
	bound := &binding{typ: element.Of[T](), plain: Reduction{Combine: userFunc[T](f).combine, Size: userFunc[T](f).size()}}
	bound.err = bound.typ.Err
	if f == nil {
		bound.err = errors.New("op.Func or op.SliceFunc was given a nil function: pass one that combines two operands")
	}
	return Op{codeUser, flagUser, bound}
}

func customReduction(o Op, t *element.Type) (Reduction, error) {
	switch own := o.bound.typ; {
	case o.bound.err != nil:
		return Reduction{}, o.bound.err
	case own.ID != t.ID || own.Size != t.Size: // Arrays of any length share an ID.
		return Reduction{}, fmt.Errorf("the reduction combines %s, but the elements are %s: pass a function of their type", own.Name, t.Name)
	}
	return o.bound.plain, nil
}

type userFunc[T any] func(dst, a, b []T)

func (f userFunc[T]) combine(dst, a, b []byte) {
	switch {
	case len(dst) == 0:
	case f.aligned(dst) && f.aligned(a) && f.aligned(b):
		f(f.elements(dst), f.elements(a), f.elements(b))
	default:
		f.combineStaged(dst, a, b)
	}
}

// combineStaged passes the operands that are unaligned through scratch, a batch at a time.
func (f userFunc[T]) combineStaged(dst, a, b []byte) {
	memory := borrowScratch()
	defer memory.release()
	batch := max(batchBytes/f.size(), 1) * f.size()
	both := memory.bytes(2 * batch)
	for len(dst) > 0 {
		n := min(len(dst), batch)
		d, x, y := dst[:n], a[:n], b[:n]
		stageDst := !f.aligned(d)
		if stageDst || !f.aligned(x) {
			x = append(both[:0], x...)
		}
		if !f.aligned(y) {
			y = append(both[batch:batch], y...)
		}
		if stageDst {
			d = x // Unlike bare scratch, it has no stale bytes for f to leave in a struct's padding.
		}
		f(f.elements(d), f.elements(x), f.elements(y))
		if stageDst {
			copy(dst, d)
		}
		dst, a, b = dst[n:], a[n:], b[n:]
	}
}

func (userFunc[T]) size() int { return int(unsafe.Sizeof(*new(T))) }

func (userFunc[T]) aligned(b []byte) bool {
	return element.Address(b)%unsafe.Alignof(*new(T)) == 0
}

// elements views b, which is aligned and not empty.
func (f userFunc[T]) elements(b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/f.size())
}
