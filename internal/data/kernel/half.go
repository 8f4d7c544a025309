package kernel

import "github.com/tutti/tutti/datatype"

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
