package kernel

import (
	"math"
	"unsafe"

	"github.com/tutti/tutti/datatype"
)

type float interface{ float32 | float64 }

// canonical replaces any NaN by the one with every bit set, which vector code
// gets by ORing in a comparison mask. It stays all ones in 16 bits.
func canonical[T float](x T) T {
	if x == x { //nolint:gocritic // False for NaN alone.
		return x
	}
	if unsafe.Sizeof(x) == 4 {
		return T(math.Float32frombits(math.MaxUint32))
	}
	return T(math.Float64frombits(math.MaxUint64))
}

func sumFloats[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], canonical(load(&x[i])+load(&y[i])))
	}
}

func prodFloats[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], canonical(load(&x[i])*load(&y[i])))
	}
}

func minFloats[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], canonical(min(load(&x[i]), load(&y[i]))))
	}
}

func maxFloats[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], canonical(max(load(&x[i]), load(&y[i]))))
	}
}

// prodComplex multiplies pairs of T. Like Go's complex64 product, it works in
// float64.
func prodComplex[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := 0; i < len(d); i += 2 {
		xr, xi := float64(load(&x[i])), float64(load(&x[i+1]))
		yr, yi := float64(load(&y[i])), float64(load(&y[i+1]))
		// The conversions forbid fused multiply-add, which rounds differently.
		store(&d[i], canonical(T(float64(xr*yr)-float64(xi*yi))))
		store(&d[i+1], canonical(T(float64(xr*yi)+float64(xi*yr))))
	}
}

// The two formats have a loop each because a generic loop would reach their
// conversions through indirect calls.

func combineFloat16s(o Op) Func {
	return func(dst, a, b []byte) {
		d, x, y := operands[datatype.Float16](dst, a, b)
		for i := range d {
			r := o.apply(load(&x[i]).Float32(), load(&y[i]).Float32())
			store(&d[i], datatype.NewFloat16(canonical(r)))
		}
	}
}

func combineBFloat16s(o Op) Func {
	return func(dst, a, b []byte) {
		d, x, y := operands[datatype.BFloat16](dst, a, b)
		for i := range d {
			r := o.apply(load(&x[i]).Float32(), load(&y[i]).Float32())
			store(&d[i], datatype.NewBFloat16(canonical(r)))
		}
	}
}

// apply returns x o y, for Sum, Prod, Min or Max.
func (o Op) apply(x, y float32) float32 {
	switch o.code {
	case codeProd:
		return x * y
	case codeMin:
		return min(x, y)
	case codeMax:
		return max(x, y)
	}
	return x + y
}
