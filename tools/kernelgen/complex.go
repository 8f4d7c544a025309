package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// complexProduct multiplies two pairs of complex128 values.
func complexProduct(x, y vector) vector {
	const imaginaryTwice, swapParts = operand.U8(0b1111), operand.U8(0b0101)
	byReal := binary(build.VMULPD, unary(build.VMOVDDUP, x), y)
	byImaginary := binary(build.VMULPD, binary(build.VPERMILPD, x, imaginaryTwice), binary(build.VPERMILPD, y, swapParts))
	return double.canonical(binary(ternary(build.VADDSUBPD), byReal, byImaginary))
}

func prodComplex128() func(a, b operand.Mem) vector { return floats(complexProduct)() }

func prodComplex64() func(a, b operand.Mem) vector {
	return byHalves(func(a, b operand.Mem, result operand.Op) {
		build.VCVTPD2PSY(complexProduct(unary(build.VCVTPS2PD, a), unary(build.VCVTPS2PD, b)), result)
	})
}
