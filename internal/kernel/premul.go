package kernel

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/element"
)

// PreMulSumAt returns the Op that multiplies by *scalar, read by each Widen, and then sums.
func PreMulSumAt[T datatype.Number](scalar *T) Op {
	bound := &binding{name: "premulsum", typ: element.Of[T]()}
	if scalar == nil {
		bound.err = errors.New("op.PreMulSumAt was given a nil pointer: pass the address of the scalar")
	} else {
		bound.scalar = element.Bytes(unsafe.Slice(scalar, 1))
	}
	return Op{code: codePreMulSum, bound: bound}
}

func preMulReduction(o Op, t *element.Type) (Reduction, error) {
	switch {
	case o.bound.err != nil:
		return Reduction{}, o.bound.err
	case t.Number == 0:
		return Reduction{}, fmt.Errorf("%s has no %s%s", t.Name, o.name(), advice(o, t))
	case t.Number != o.bound.typ.Number:
		return Reduction{}, fmt.Errorf("the scalar of %s is %s, but the elements are %s: convert the scalar to their type", o.name(), o.bound.typ.Name, t.Name)
	}
	sum, prod := selected[codeSum][t.Number], selected[codeProd][t.Number]
	if o.row(t.Number) == codeWideSum {
		sum, prod = selected[codeWideSum][t.Number], selected[codeWideProd][t.Number]
	} else {
		sum.Narrow = copyElements
	}
	sum.Widen = multiplyBy(o.bound.scalar, prod)
	return sum, nil
}

// multiplyBy runs prod against copies of the scalar, so that every type has
// Prod's rounding and its vector kernel.
func multiplyBy(scalar []byte, prod Reduction) converter {
	return func(dst, src []byte, ranks int) {
		if len(dst) == 0 {
			return
		}
		memory := borrowScratch()
		defer memory.release()
		factors := memory.bytes(min(len(dst), batchBytes))
		if prod.Widen != nil {
			prod.Widen(factors[:prod.Size], scalar, ranks)
			prod.Widen(dst, src, ranks)
			src = dst
		} else {
			copy(factors, scalar)
		}
		for filled := prod.Size; filled < len(factors); filled *= 2 {
			copy(factors[filled:], factors[:filled])
		}
		for len(dst) > 0 {
			n := min(len(dst), len(factors))
			prod.Combine(dst[:n], src[:n], factors[:n])
			dst, src = dst[n:], src[n:]
		}
	}
}
