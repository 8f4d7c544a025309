package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// Predicates of VCMPPS and VCMPPD.
const (
	lessThan  = operand.U8(1)
	unordered = operand.U8(3)
)

// A precision is the instruction set for one width of float.
type precision struct {
	add, multiply, divide, minimum, maximum, compare, and, or instruction
	// broadcast fills a vector from the float64 at an address.
	broadcast func(operand.Op) vector
}

var single = precision{
	build.VADDPS, build.VMULPS, build.VDIVPS, build.VMINPS, build.VMAXPS, build.VCMPPS, build.VANDPS, build.VORPS,
	func(address operand.Op) vector {
		low := build.XMM()
		build.VCVTPD2PSY(unary(build.VBROADCASTSD, address), low)
		return unary(build.VBROADCASTSS, low)
	},
}

var double = precision{
	build.VADDPD, build.VMULPD, build.VDIVPD, build.VMINPD, build.VMAXPD, build.VCMPPD, build.VANDPD, build.VORPD,
	func(address operand.Op) vector { return unary(build.VBROADCASTSD, address) },
}

// An arithmetic emits x op y, with every NaN canonical: all ones.
type arithmetic func(x, y vector) vector

func (p precision) sum(x, y vector) vector      { return p.canonical(binary(p.add, x, y)) }
func (p precision) prod(x, y vector) vector     { return p.canonical(binary(p.multiply, x, y)) }
func (p precision) quotient(x, y vector) vector { return p.canonical(binary(p.divide, x, y)) }

// min and max run both ways round, because the hardware returns its second
// operand when given two zeros. Merging the results settles the sign.
func (p precision) min(x, y vector) vector {
	least := binary(p.or, binary(p.minimum, x, y), binary(p.minimum, y, x))
	return binary(p.or, least, p.mask(unordered, x, y))
}

func (p precision) max(x, y vector) vector {
	most := binary(p.and, binary(p.maximum, x, y), binary(p.maximum, y, x))
	return binary(p.or, most, p.mask(unordered, x, y))
}

func (p precision) canonical(x vector) vector { return binary(p.or, x, p.mask(unordered, x, x)) }

func (p precision) mask(predicate operand.U8, x, y vector) vector {
	result := build.YMM()
	p.compare(predicate, y, x, result)
	return result
}

func (p precision) scale(op arithmetic) converter {
	return func(factor operand.Op) func(dst, src operand.Mem) {
		factors := p.broadcast(factor)
		return func(dst, src operand.Mem) { build.VMOVDQU(op(load(src), factors), dst) }
	}
}

func floats(op arithmetic) combiner {
	return func() func(a, b operand.Mem) vector {
		return func(a, b operand.Mem) vector { return op(load(a), load(b)) }
	}
}

// complexProduct multiplies two pairs of complex128 values.
func complexProduct(x, y vector) vector {
	const imaginaryTwice, swapParts = operand.U8(0b1111), operand.U8(0b0101)
	byReal := binary(build.VMULPD, unary(build.VMOVDDUP, x), y)
	byImaginary := binary(build.VMULPD, binary(build.VPERMILPD, x, imaginaryTwice), binary(build.VPERMILPD, y, swapParts))
	return double.canonical(binary(ternary(build.VADDSUBPD), byReal, byImaginary))
}

func prodComplex64() func(a, b operand.Mem) vector {
	return byHalves(func(a, b operand.Mem, result operand.Op) {
		build.VCVTPD2PSY(complexProduct(unary(build.VCVTPS2PD, a), unary(build.VCVTPS2PD, b)), result)
	})
}
