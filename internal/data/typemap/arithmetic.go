package typemap

import "math"

// arithmetic remembers whether any of its results overflowed, so that a formula needs one test.
type arithmetic struct{ overflowed bool }

func (a *arithmetic) add(x, y int) int {
	sum := x + y
	a.overflowed = a.overflowed || (sum < x) != (y < 0)
	return sum
}

func (a *arithmetic) sub(x, y int) int {
	difference := x - y
	a.overflowed = a.overflowed || (difference > x) != (y < 0)
	return difference
}

func (a *arithmetic) mul(x, y int) int {
	product := x * y
	a.overflowed = a.overflowed || (x != 0 && product/x != y) || (x == -1 && y == math.MinInt)
	return product
}
