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
