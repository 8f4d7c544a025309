// Package op names the reductions that collectives apply element by element:
// arithmetic ([Sum], [PreMulSum]), bitwise ([And]), logical ([LogicalAnd]),
// locating ([MinLoc]), and your own ([Func]). All but your own go into arrays, so
// [Sum] adds the numbers of a [][3]float64.
//
// A result's bits depend only on the operands and the order in which ranks are
// combined, never on the processor. To that end NaN payloads are not kept:
// every NaN that a built-in reduction computes has all its bits set. The
// exception is a sum or product of floats that NCCL computes, for package gpu.
package op

import (
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/data/kernel"
)

// Op is a reduction. Ops are comparable, and the zero Op means none. Each call
// of a constructor such as [Func] returns an Op unequal to all others.
// Many goroutines may use one Op at once.
type Op kernel.Op

var (
	// Sum adds. Integers wrap. Floats round to nearest even after each
	// addition; the 16-bit ones are added in float32 and then rounded.
	Sum = Op(kernel.Sum)

	// Prod multiplies, wrapping and rounding as Sum does. A complex product is
	// (ac-bd) + (ad+bc)i, computed in float64 without fused multiply-add.
	Prod = Op(kernel.Prod)

	// Min follows Go's builtin min: NaN wins, and -0 is below +0. It is an
	// error for complex numbers.
	Min = Op(kernel.Min)

	// Max follows Go's builtin max: NaN wins, and +0 is above -0. It is an
	// error for complex numbers.
	Max = Op(kernel.Max)

	// Avg is the mean over ranks. It never overflows, for up to 65536 ranks.
	//
	// For integers it is the exact mean, truncated toward zero. They travel
	// widened: 8 and 16 bits as 32, 32 as 64, and 64 as 128.
	//
	// Floats and the parts of complex numbers are divided by 2^k, the first
	// power of two not below the number of ranks, then summed, then divided by
	// ranks/2^k. The result is that of Sum divided by the number of ranks,
	// rounding included, so even the mean of equal values can be off in its last
	// bits. Inputs smaller than 2^k times the smallest normal number become
	// subnormal and lose up to k low bits. The 16-bit floats travel as float32,
	// where scaling loses nothing, and are rounded to 16 bits once, at the end.
	Avg = Op(kernel.Avg)
)

// The bitwise reductions are for integers and bools.
var (
	// And keeps the bits that are set on every rank.
	And = Op(kernel.And)

	// Or keeps the bits that are set on any rank.
	Or = Op(kernel.Or)

	// Xor keeps the bits that are set on an odd number of ranks.
	Xor = Op(kernel.Xor)
)

// The logical reductions are for integers and bools. Any non-zero integer is
// true, and the result is 0 or 1, even over one rank. Each element travels as
// one byte.
var (
	// LogicalAnd is true if every rank's element is.
	LogicalAnd = Op(kernel.LogicalAnd)

	// LogicalOr is true if any rank's element is.
	LogicalOr = Op(kernel.LogicalOr)

	// LogicalXor is true if an odd number of ranks' elements are.
	LogicalXor = Op(kernel.LogicalXor)
)

// These are only for the Accumulate and GetAccumulate of a window, and for any element type.
var (
	// Replace overwrites the window's element.
	Replace = Op(kernel.Replace)

	// NoOp leaves the window's element as it is.
	NoOp = Op(kernel.NoOp)
)

// Arithmetic returns the five reductions that "all" means to nccl-tests.
func Arithmetic() []Op { return []Op{Sum, Prod, Min, Max, Avg} }

// Parse returns the Op named sum, prod, min, max, avg, and, or, xor, land, lor,
// lxor, minloc or maxloc.
func Parse(name string) (Op, error) {
	var names []string
	for _, o := range append(Arithmetic(), And, Or, Xor, LogicalAnd, LogicalOr, LogicalXor, MinLoc, MaxLoc) {
		if o.String() == name {
			return o, nil
		}
		names = append(names, o.String())
	}
	return Op{}, fmt.Errorf("unknown reduction %q: use one of %s", name, strings.Join(names, ", "))
}

// String returns the name that [Parse] takes, or "premulsum", "func", "replace" or "noop",
// or "none" for the zero Op. Variants follow, as in "sum (wide, reproducible)".
func (o Op) String() string { return kernel.Op(o).String() }
