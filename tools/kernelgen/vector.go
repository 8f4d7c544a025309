package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A vector is a YMM register. Each is written once, so that kernels read as
// expressions; avo allocates the real registers.
type vector = reg.VecVirtual

// An instruction takes its operands in the Go assembler's order.
type instruction = func(...operand.Op)

// ternary adapts the instructions that avo declares with three fixed operands.
func ternary(emit func(y, x, result operand.Op)) instruction {
	return func(ops ...operand.Op) { emit(ops[0], ops[1], ops[2]) }
}

func unary(emit instruction, x operand.Op) vector {
	result := build.YMM()
	emit(x, result)
	return result
}

// binary returns x op y. y may be memory, or an immediate.
func binary(emit instruction, x, y operand.Op) vector {
	result := build.YMM()
	emit(y, x, result)
	return result
}

func load(m operand.Mem) vector {
	result := build.YMM()
	build.VMOVDQU(m, result)
	return result
}

func and(x, y operand.Op) vector { return binary(ternary(build.VPAND), x, y) }
func or(x, y operand.Op) vector  { return binary(ternary(build.VPOR), x, y) }
func xor(x, y operand.Op) vector { return binary(ternary(build.VPXOR), x, y) }

// choose returns yes where mask is set, and no elsewhere.
func choose(mask, yes, no vector) vector {
	result := build.YMM()
	build.VPBLENDVB(mask, yes, no, result)
	return result
}

func repeat64(bits uint64) vector {
	scalar, low := build.GP64(), build.XMM()
	build.MOVQ(operand.U64(bits), scalar)
	build.VMOVQ(scalar, low)
	return unary(build.VPBROADCASTQ, low)
}

func repeat32(bits uint32) vector { return repeat64(uint64(bits)<<32 | uint64(bits)) }

// byHalves builds a vector from two XMM results, one for each half of a and b.
func byHalves(half func(a, b operand.Mem, result operand.Op)) func(a, b operand.Mem) vector {
	return func(a, b operand.Mem) vector {
		low, high, result := build.YMM(), build.XMM(), build.YMM()
		half(a, b, low.AsX())
		half(a.Offset(vectorBytes/2), b.Offset(vectorBytes/2), high)
		build.VINSERTI128(operand.U8(1), high, low, result)
		return result
	}
}
