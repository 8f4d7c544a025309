package kernel

import "github.com/tutti/tutti/datatype"

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func sumIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])+load(&y[i]))
	}
}

func prodIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])*load(&y[i]))
	}
}

func minIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], min(load(&x[i]), load(&y[i])))
	}
}

func maxIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], max(load(&x[i]), load(&y[i])))
	}
}

// onBits reports whether o is one of the bitwise or logical operations.
func (o Op) onBits() bool { return o.code >= codeAnd && o.code <= codeLogicalXor }

// addBitwise fills the bitwise and logical rows. The width of an element does not matter to them, so three kernels serve all.
func (all *table) addBitwise(and, or, xor Func) {
	for _, t := range datatype.All() {
		if !isInteger(t) {
			continue
		}
		truth := truthsBySize[t.Size()]
		for i, combine := range []Func{and, or, xor} {
			all[codeAnd+i][t] = Reduction{Combine: combine, Size: t.Size()}
			all[codeLogicalAnd+i][t] = Reduction{Combine: combine, Size: 1, Widen: truth.from, Narrow: truth.to}
		}
	}
}

func andBytes(dst, a, b []byte) {
	d, x, y := operands[uint64](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])&load(&y[i]))
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = a[i] & b[i]
	}
}

func orBytes(dst, a, b []byte) {
	d, x, y := operands[uint64](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])|load(&y[i]))
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = a[i] | b[i]
	}
}

func xorBytes(dst, a, b []byte) {
	d, x, y := operands[uint64](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])^load(&y[i]))
	}
	for i := 8 * len(d); i < len(dst); i++ {
		dst[i] = a[i] ^ b[i]
	}
}

// truthsBySize converts between integers and the bytes of 0 or 1 that logical operations combine.
var truthsBySize = [...]struct{ from, to converter }{
	1: {truthsFrom[uint8], copyElements},
	2: {truthsFrom[uint16], widenIntegers[uint8, uint16]},
	4: {truthsFrom[uint32], widenIntegers[uint8, uint32]},
	8: {truthsFrom[uint64], widenIntegers[uint8, uint64]},
}

func truthsFrom[T integer](dst, src []byte, _ int) {
	s := view[T](src)
	for i := range s {
		var truth byte
		if load(&s[i]) != 0 {
			truth = 1
		}
		dst[i] = truth
	}
}

func copyElements(dst, src []byte, _ int) { copy(dst, src) }
