package datatype

import (
	"math"
	"strconv"
)

// The fields of a float32.
const (
	float32Sign = 1 << 31
	float32Inf  = 0xff << 23
)

// The fields of a Float16, and how they line up with those of a float32.
const (
	float16Sign     = 1 << 15
	float16Inf      = 0x1f << 10
	float16Quiet    = 1 << 9
	float16Fraction = 1<<10 - 1
	float16Shift    = 23 - 10
	float16Rebias   = (127 - 15) << 23
)

// Float16 is an IEEE 754 binary16 number: 11 bits of precision, and finite
// values up to 65504. The zero value is +0. The == operator compares bits; to
// compare or compute with values, use [Float16.Float32].
type Float16 struct{ bits uint16 }

// NewFloat16 rounds f to the nearest Float16, ties to even. Magnitudes from
// 65520 become infinite, and a NaN stays a NaN.
func NewFloat16(f float32) Float16 {
	sign := uint16(math.Float32bits(f)>>16) & float16Sign
	abs := math.Float32bits(f) &^ float32Sign
	switch magnitude := math.Float32frombits(abs); {
	case abs > float32Inf:
		return Float16{sign | float16Inf | float16Quiet | uint16(abs>>float16Shift)&float16Fraction}
	case magnitude >= 65520:
		return Float16{sign | float16Inf}
	case magnitude < 0x1p-14:
		// Above 0.5, float32 values are spaced like Float16's subnormals, so
		// the addition rounds and leaves the result in the low bits.
		return Float16{sign | uint16(math.Float32bits(magnitude+0.5))}
	}
	return Float16{sign | shiftToNearestEven(abs-float16Rebias, float16Shift)}
}

// Float16FromBits returns the Float16 with the given binary representation.
func Float16FromBits(bits uint16) Float16 { return Float16{bits} }

// Bits returns the binary representation of h.
func (h Float16) Bits() uint16 { return h.bits }

// Float32 returns the value of h, exactly.
func (h Float16) Float32() float32 {
	abs := uint32(h.bits &^ float16Sign)
	wide := abs<<float16Shift + float16Rebias
	if abs >= float16Inf {
		wide |= float32Inf
	} else if abs <= float16Fraction {
		wide = math.Float32bits(float32(abs) * 0x1p-24)
	}
	return math.Float32frombits(uint32(h.bits&float16Sign)<<16 | wide)
}

// String formats h as its float32 value.
func (h Float16) String() string { return formatFloat32(h.Float32()) }

// shiftToNearestEven returns x / 2^n, rounded. A carry out of a float's
// fraction lands in its exponent, which is the right result.
func shiftToNearestEven(x uint32, n uint) uint16 {
	return uint16((x + 1<<(n-1) - 1 + x>>n&1) >> n)
}

func formatFloat32(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }

const bfloat16Quiet = 1 << 6

// BFloat16 is the upper half of a float32: the same range, with 8 bits of
// precision. The zero value is +0. The == operator compares bits; to compare
// or compute with values, use [BFloat16.Float32].
type BFloat16 struct{ bits uint16 }

// NewBFloat16 rounds f to the nearest BFloat16, ties to even. Magnitudes that
// round past the largest value become infinite, and a NaN stays a NaN.
func NewBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if bits&^float32Sign > float32Inf {
		return BFloat16{uint16(bits>>16) | bfloat16Quiet}
	}
	return BFloat16{shiftToNearestEven(bits, 16)}
}

// BFloat16FromBits returns the BFloat16 with the given binary representation.
func BFloat16FromBits(bits uint16) BFloat16 { return BFloat16{bits} }

// Bits returns the binary representation of h.
func (h BFloat16) Bits() uint16 { return h.bits }

// Float32 returns the value of h, exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h.bits) << 16) }

// String formats h as its float32 value.
func (h BFloat16) String() string { return formatFloat32(h.Float32()) }
