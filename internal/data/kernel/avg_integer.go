package kernel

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
