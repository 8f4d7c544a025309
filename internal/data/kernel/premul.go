package kernel

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

// PreMulSumAt returns the Op that multiplies by *scalar, read by each Widen, and then sums.
func PreMulSumAt[T datatype.Number](scalar *T) Op {
	bound := &binding{typ: element.Of[T]()}
	o := Op{code: codePreMulSum, bound: bound}
	if scalar == nil {
		bound.err = errors.New("op.PreMulSumAt was given a nil pointer: pass the address of the scalar")
		return o
	}
	factor, number := element.Bytes(unsafe.Slice(scalar, 1)), bound.typ.Number
	bound.plain = selected[codeSum][number]
	bound.plain.Widen, bound.plain.Narrow = multiplyBy(factor, selected[codeProd][number]), copyElements
	if isHalf(number) {
		bound.wide = selected[codeWideSum][number]
		bound.wide.Widen = multiplyBy(factor, selected[codeWideProd][number])
	}
	return o
}

func preMulReduction(o Op, t *element.Type) (Reduction, error) {
	switch {
	case o.bound.err != nil:
		return Reduction{}, o.bound.err
	case t.Number == 0:
		return Reduction{}, fmt.Errorf("%s has no %s%s", t.Name, o.name(), advice(o, t))
	case t.Number != o.bound.typ.Number:
		return Reduction{}, fmt.Errorf("the scalar of %s is %s, but the elements are %s: convert the scalar to their type", o.name(), o.bound.typ.Name, t.Name)
	case o.row(t.Number) == codeWideSum:
		return o.bound.wide, nil
	}
	return o.bound.plain, nil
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
