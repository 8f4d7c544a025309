package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// nearestEven is VCVTPS2PH's rounding mode.
const nearestEven = operand.U8(0)

func float16s(op arithmetic) combiner {
	return func() func(a, b operand.Mem) vector {
		return byHalves(func(a, b operand.Mem, result operand.Op) {
			build.VCVTPS2PH(nearestEven, op(unary(build.VCVTPH2PS, a), unary(build.VCVTPH2PS, b)), result)
		})
	}
}

func widenFloat16(factor operand.Op) func(dst, src operand.Mem) {
	factors := single.broadcast(factor)
	return func(dst, src operand.Mem) {
		build.VMOVDQU(single.prod(unary(build.VCVTPH2PS, src), factors), dst)
	}
}

func narrowFloat16(factor operand.Op) func(dst, src operand.Mem) {
	const largest = 65504
	factors := single.broadcast(factor)
	ceiling, floor := repeat32(math.Float32bits(largest)), repeat32(math.Float32bits(-largest))
	magnitude, infinity := repeat32(1<<31-1), repeat32(0xff<<23)
	return func(dst, src operand.Mem) {
		mean := single.quotient(load(src), factors)
		finite := single.mask(lessThan, and(mean, magnitude), infinity)
		clamped := binary(build.VMAXPS, binary(build.VMINPS, mean, ceiling), floor)
		build.VCVTPS2PH(nearestEven, choose(finite, clamped, mean), dst)
	}
}

// roundFloat16 is narrowFloat16 for totals, which may overflow.
func roundFloat16(factor operand.Op) func(dst, src operand.Mem) {
	factors := single.broadcast(factor)
	return func(dst, src operand.Mem) { build.VCVTPS2PH(nearestEven, single.prod(load(src), factors), dst) }
}

const wordBits = operand.U8(16)

func toUpperWord(x vector) vector { return binary(build.VPSLLD, x, wordBits) }
func toLowerWord(x vector) vector { return binary(build.VPSRLD, x, wordBits) }

// bfloat16Rounder emits its constants, then returns what rounds canonical
// float32 lanes to nearest even, leaving each result in the lane's upper word.
func bfloat16Rounder() func(vector) vector {
	one, belowHalf := repeat32(1), repeat32(0x7fff)
	return func(x vector) vector {
		bias := binary(build.VPADDD, and(toLowerWord(x), one), belowHalf)
		// Only the canonical NaN wraps round, and the maximum restores it.
		return binary(build.VPMAXUD, binary(build.VPADDD, x, bias), x)
	}
}

// bfloat16s treats even and odd elements apart, which needs no shuffles.
func bfloat16s(op arithmetic) combiner {
	return func() func(a, b operand.Mem) vector {
		round, upperWords := bfloat16Rounder(), repeat32(0xffff0000)
		return func(a, b operand.Mem) vector {
			x, y := load(a), load(b)
			even := round(op(toUpperWord(x), toUpperWord(y)))
			odd := round(op(and(x, upperWords), and(y, upperWords)))
			return or(toLowerWord(even), and(odd, upperWords))
		}
	}
}

func widenBFloat16(factor operand.Op) func(dst, src operand.Mem) {
	factors := single.broadcast(factor)
	return func(dst, src operand.Mem) {
		build.VMOVDQU(single.prod(toUpperWord(unary(build.VPMOVZXWD, src)), factors), dst)
	}
}

func narrowBFloat16(factor operand.Op) func(dst, src operand.Mem) {
	factors, round := single.broadcast(factor), bfloat16Rounder()
	return func(dst, src operand.Mem) {
		words := toLowerWord(round(single.quotient(load(src), factors)))
		high, packed := build.XMM(), build.XMM()
		build.VEXTRACTI128(operand.U8(1), words, high)
		build.VPACKUSDW(high, words.AsX(), packed)
		build.VMOVDQU(packed, dst)
	}
}
