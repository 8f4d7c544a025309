package kernel

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func sumIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])+load(&y[i]))
	}
}

func prodIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], load(&x[i])*load(&y[i]))
	}
}

func minIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], min(load(&x[i]), load(&y[i])))
	}
}

func maxIntegers[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		store(&d[i], max(load(&x[i]), load(&y[i])))
	}
}
