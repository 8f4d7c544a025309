package datatype_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/datatype"
)

// A format is a 16-bit float seen through its bits.
type format struct {
	name           string
	fraction, bias int
	encode         func(float32) uint16
	decode         func(uint16) float32
}

var formats = []format{
	{
		"float16", 10, 15,
		func(f float32) uint16 { return datatype.NewFloat16(f).Bits() },
		func(bits uint16) float32 { return datatype.Float16FromBits(bits).Float32() },
	},
	{
		"bfloat16", 7, 127,
		func(f float32) uint16 { return datatype.NewBFloat16(f).Bits() },
		func(bits uint16) float32 { return datatype.BFloat16FromBits(bits).Float32() },
	},
}

const signBit = 1 << 15

func (f format) infinity() uint16 { return uint16(2*f.bias+1) << f.fraction }

// value is IEEE 754's definition of a positive finite number. For infinity's
// bits it gives the power of two against which overflow is judged.
func (f format) value(bits uint16) float64 {
	exponent, significand := int(bits>>f.fraction), int(bits)&(1<<f.fraction-1)
	if exponent > 0 {
		significand += 1 << f.fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-f.bias-f.fraction)
}

func (f format) requireRounds(t *testing.T, x float32, want uint16) {
	if got, negated := f.encode(x), f.encode(-x); got != want || negated != want|signBit {
		t.Fatalf("%s: ±%x round to %#04x and %#04x, want %#04x with its sign", f.name, x, got, negated, want)
	}
}

func TestEveryFiniteValueConvertsExactly(t *testing.T) {
	for _, f := range formats {
		for bits := range f.infinity() {
			want := float32(f.value(bits))
			if math.Float32bits(f.decode(bits)) != math.Float32bits(want) || math.Float32bits(f.decode(bits|signBit)) != math.Float32bits(-want) {
				t.Fatalf("%s: %#04x is %v, or %v with its sign set, want ±%v", f.name, bits, f.decode(bits), f.decode(bits|signBit), want)
			}
			f.requireRounds(t, want, bits)
		}
	}
}

func TestEveryMidpointRoundsToNearestEven(t *testing.T) {
	for _, f := range formats {
		for below := range f.infinity() {
			midpoint := float32((f.value(below) + f.value(below+1)) / 2)
			f.requireRounds(t, math.Nextafter32(midpoint, 0), below)
			f.requireRounds(t, midpoint, below+below&1)
			f.requireRounds(t, math.Nextafter32(midpoint, math.MaxFloat32), below+1)
		}
	}
}

func TestExtremes(t *testing.T) {
	for _, f := range formats {
		f.requireRounds(t, math.SmallestNonzeroFloat32, 0)
		f.requireRounds(t, math.MaxFloat32, f.infinity())
		f.requireRounds(t, float32(math.Inf(1)), f.infinity())
		assert.True(t, math.IsInf(float64(f.decode(f.infinity())), 1), f.name)
		assert.True(t, math.IsInf(float64(f.decode(f.infinity()|signBit)), -1), f.name)
	}
}

func TestNaNsStayNaNs(t *testing.T) {
	for _, f := range formats {
		for bits := f.infinity() + 1; bits < signBit; bits++ {
			assert.True(t, math.IsNaN(float64(f.decode(bits))), "%s %#04x", f.name, bits)
		}
		for _, nan := range []uint32{0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff} {
			assert.Greater(t, f.encode(math.Float32frombits(nan))&^signBit, f.infinity(), "%s %#08x", f.name, nan)
		}
	}
}
