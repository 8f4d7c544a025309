package datatype

import "math"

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
