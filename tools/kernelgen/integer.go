package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// direct is the combiner for an operation that is a single instruction.
func direct(emit instruction) combiner {
	return func() func(a, b operand.Mem) vector {
		return func(a, b operand.Mem) vector { return binary(emit, load(a), b) }
	}
}

// prod8 multiplies even and odd bytes apart, as words: AVX2 has no byte product.
func prod8() func(a, b operand.Mem) vector {
	evenBytes, oddBytes := repeat32(0x00ff00ff), repeat32(0xff00ff00)
	return func(a, b operand.Mem) vector {
		x, y := load(a), load(b)
		even := and(binary(build.VPMULLW, x, y), evenBytes)
		odd := binary(build.VPMULLW, binary(build.VPSRLW, x, operand.U8(8)), and(y, oddBytes))
		return or(even, odd)
	}
}

// prod64 builds the product from 32-bit halves. High times high wraps away.
func prod64() func(a, b operand.Mem) vector {
	const half = operand.U8(32)
	return func(a, b operand.Mem) vector {
		x, y := load(a), load(b)
		cross := binary(build.VPADDQ,
			binary(build.VPMULUDQ, binary(build.VPSRLQ, x, half), y),
			binary(build.VPMULUDQ, binary(build.VPSRLQ, y, half), x))
		return binary(build.VPADDQ, binary(build.VPMULUDQ, x, y), binary(build.VPSLLQ, cross, half))
	}
}

// select64 compares and blends: AVX2 has no 64-bit minimum or maximum.
func select64(comparison func() func(x, y vector) vector, pick func(xGreater, x, y vector) vector) combiner {
	return func() func(a, b operand.Mem) vector {
		compare := comparison()
		return func(a, b operand.Mem) vector {
			x, y := load(a), load(b)
			return pick(compare(x, y), x, y)
		}
	}
}

func lesser(xGreater, x, y vector) vector  { return choose(xGreater, y, x) }
func greater(xGreater, x, y vector) vector { return choose(xGreater, x, y) }

func signedGreater() func(x, y vector) vector {
	return func(x, y vector) vector { return binary(build.VPCMPGTQ, x, y) }
}

// unsignedGreater flips the top bits, which turns unsigned order into signed.
func unsignedGreater() func(x, y vector) vector {
	top := repeat64(1 << 63)
	return func(x, y vector) vector { return binary(build.VPCMPGTQ, xor(x, top), xor(y, top)) }
}
