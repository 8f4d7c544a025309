package kernel

import (
	"math"
	"math/bits"

	"github.com/tutti/tutti/datatype"
)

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
