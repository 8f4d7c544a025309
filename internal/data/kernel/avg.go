package kernel

import (
	"math"
	"math/bits"

	"github.com/tutti/tutti/datatype"
)

// widenIntegers extends T to W, which has at least 16 more bits and the same
// signedness. That holds any total of 65536 ranks: the extremes for 16 bits
// are -2^31 and 2^32 - 2^16.
func widenIntegers[T, W integer](dst, src []byte, _ int) {
	d, s := view[W](dst), view[T](src)
	for i := range s {
		store(&d[i], W(load(&s[i])))
	}
}

func narrowIntegers[T, W integer](dst, src []byte, ranks int) {
	d, s := view[T](dst), view[W](src)
	for i := range d {
		store(&d[i], T(load(&s[i])/W(ranks)))
	}
}

// splitIntegers gives the high and the low 32 bits a lane each, so that a
// plain 64-bit sum needs no carry between lanes.
func splitIntegers[T int64 | uint64](dst, src []byte, _ int) {
	d, s := view[T](dst), view[T](src)
	for i := range s {
		v := load(&s[i])
		store(&d[2*i], v>>32)
		store(&d[2*i+1], v&(1<<32-1))
	}
}

// joinIntegers divides high*2^32 + low by ranks, by long division.
func joinIntegers[T int64 | uint64](dst, src []byte, ranks int) {
	d, s, n := view[T](dst), view[T](src), T(ranks)
	for i := range d {
		high, low := load(&s[2*i]), load(&s[2*i+1])
		rest := (high%n)<<32 + low
		mean, remainder := (high/n)<<32+rest/n, rest%n
		// low is never negative, so only a negative mean can have a remainder
		// of the other sign, and be rounded away from zero.
		if mean < 0 && remainder > 0 {
			mean++
		}
		store(&d[i], mean)
	}
}

const maxFloat16 = 65504

// avgScale returns the largest power of two that is at most 1/ranks. Scaling
// by it keeps the total finite, and is exact unless the result is subnormal.
func avgScale(ranks int) float64 {
	const bias, fractionBits = 1023, 52
	return math.Float64frombits(uint64(bias-bits.Len(uint(ranks-1))) << fractionBits)
}

// avgDivisor returns what turns a scaled total into the mean.
func avgDivisor(ranks int) float64 { return float64(ranks) * avgScale(ranks) }

func widenFloats[T float](dst, src []byte, ranks int) {
	d, s, scale := view[T](dst), view[T](src), T(avgScale(ranks))
	for i := range s {
		store(&d[i], canonical(load(&s[i])*scale))
	}
}

func narrowFloats[T float](dst, src []byte, ranks int) {
	d, s, divisor := view[T](dst), view[T](src), T(avgDivisor(ranks))
	for i := range d {
		store(&d[i], canonical(load(&s[i])/divisor))
	}
}

func widenFloat16s(dst, src []byte, ranks int) {
	d, s, scale := view[float32](dst), view[datatype.Float16](src), float32(avgScale(ranks))
	for i := range s {
		store(&d[i], canonical(load(&s[i]).Float32()*scale))
	}
}

func narrowFloat16s(dst, src []byte, ranks int) {
	d, s, divisor := view[datatype.Float16](dst), view[float32](src), float32(avgDivisor(ranks))
	for i := range d {
		mean := load(&s[i]) / divisor
		// Over thousands of ranks, rounding in the total can lift the mean of
		// finite values past the largest Float16.
		if abs := math.Abs(float64(mean)); abs > maxFloat16 && abs <= math.MaxFloat32 {
			mean = max(-maxFloat16, min(mean, maxFloat16))
		}
		store(&d[i], datatype.NewFloat16(canonical(mean)))
	}
}

func widenBFloat16s(dst, src []byte, ranks int) {
	d, s, scale := view[float32](dst), view[datatype.BFloat16](src), float32(avgScale(ranks))
	for i := range s {
		store(&d[i], canonical(load(&s[i]).Float32()*scale))
	}
}

func narrowBFloat16s(dst, src []byte, ranks int) {
	d, s, divisor := view[datatype.BFloat16](dst), view[float32](src), float32(avgDivisor(ranks))
	for i := range d {
		store(&d[i], datatype.NewBFloat16(canonical(load(&s[i])/divisor)))
	}
}
