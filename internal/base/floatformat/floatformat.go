// Package floatformat finds the floats that other libraries declare as integers, such as a bfloat16 that is a uint16.
// It asks a type's own conversion method what some bit patterns mean.
package floatformat

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A Format is what the bits of a type mean.
type Format uint8

// None is for a type with no conversion to a float, or a linear one, as fixed-point numbers have.
const None Format = 0

// The formats. The known ones have the values of their datatype.Type, which never change, so a conversion gives that.
const (
	Float16 Format = 9 + iota
	BFloat16
	Float32
	Float64
	Unknown
)

var ieeeFormats = [...]ieee{Float16: {5, 10}, BFloat16: {8, 7}, Float32: {8, 23}, Float64: {11, 52}}

var formats sync.Map // from reflect.Type to Format

// Of returns the format of t, which must be an integer, or an array or struct that holds no pointer.
func Of(t reflect.Type) Format {
	format, ok := formats.Load(t)
	if !ok {
		format, _ = formats.LoadOrStore(t, identify(t))
	}
	return format.(Format)
}

func identify(t reflect.Type) Format {
	value := reflect.New(t)
	convert := conversionOf(value.Interface())
	if convert == nil {
		return None
	}
	bits := 8 * int(t.Size())
	samples := probe(unsafe.Slice((*byte)(value.UnsafePointer()), t.Size()), convert)
	if len(samples) < minSamples {
		return Unknown
	}
	for format, f := range ieeeFormats {
		if 1+f.exponent+f.fraction == bits && f.explains(samples) {
			return Format(format)
		}
	}
	// An array would be reduced piece by piece, which is wrong for one number of any kind.
	if t.Kind() != reflect.Array && (isLinear(samples, bits, true) || isLinear(samples, bits, false)) {
		return None
	}
	return Unknown
}

// An ieee is a binary format of IEEE 754, by the widths of its fields.
type ieee struct{ exponent, fraction int }

// explains reports whether the samples are numbers of this format. It ignores subnormals, which some libraries flush to zero.
func (f ieee) explains(samples []sample) bool {
	explained := 0
	for _, s := range samples {
		top := 1<<f.exponent - 1
		exponent, fraction := int(s.bits>>f.fraction)&top, s.bits&(1<<f.fraction-1)
		want := math.Ldexp(float64(1<<f.fraction|fraction), exponent-top/2-f.fraction)
		switch {
		case exponent == 0:
			continue
		case exponent == top && fraction != 0:
			if math.IsNaN(s.value) {
				continue
			}
			return false
		case exponent == top:
			want = math.Inf(1)
		}
		if s.bits>>(f.exponent+f.fraction) != 0 {
			want = -want
		}
		if float32(want) != float32(s.value) { // the method may return no more than a float32
			return false
		}
		explained++
	}
	return explained >= minSamples
}

// isLinear reports whether the samples lie on a straight line, give or take the method's rounding.
func isLinear(samples []sample, bits int, signed bool) bool {
	x := func(s sample) float64 {
		if signed {
			return float64(int64(s.bits<<(64-bits)) >> (64 - bits))
		}
		return float64(s.bits)
	}
	byX := func(a, b sample) int { return cmp.Compare(x(a), x(b)) }
	low, high := slices.MinFunc(samples, byX), slices.MaxFunc(samples, byX)
	rise := high.value - low.value
	for _, s := range samples {
		want := low.value + rise*(x(s)-x(low))/(x(high)-x(low))
		if miss := math.Abs(s.value - want); math.IsNaN(miss) || math.IsInf(rise, 0) || miss > math.Abs(rise)/32 {
			return false
		}
	}
	return true
}
