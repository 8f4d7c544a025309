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

	"github.com/tutti/tutti/datatype"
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

// Commutative returns a variant of a [Func] or [SliceFunc] that may combine ranks
// in any order, which allows faster algorithms. Any other Op is returned as it is.
func (o Op) Commutative() Op { return Op(kernel.Op(o).Commutative()) }

// Wide returns a variant of [Sum], [Prod] or a [PreMulSum] that accumulates
// Float16 and BFloat16 in float32 and rounds once, at the end. They then travel
// as float32, at twice the size. Other element types are reduced as before, and
// any other Op is returned as it is.
func (o Op) Wide() Op { return Op(kernel.Op(o).Wide()) }

// Reproducible returns a variant that combines ranks in one fixed tree. For a
// given number of ranks, the bits of the result then do not depend on message
// size, transport, placement or tuning.
func (o Op) Reproducible() Op { return Op(kernel.Op(o).Reproducible()) }

// PreMulSum returns the sum over ranks of scalar * x, where each rank gives its
// own scalar. Each product is rounded as by [Prod] and then added as by [Sum],
// without fused multiply-add. T must be the type of the call's numbers: for
// float32 data write PreMulSum[float32](0.5), as a bare 0.5 is a float64.
func PreMulSum[T datatype.Number](scalar T) Op { return PreMulSumAt(&scalar) }

// PreMulSumAt is [PreMulSum] with a scalar that is read whenever a call runs, so
// one Op serves a scalar that changes. Like the call's input, it must not be
// written while the call is running. A nil pointer makes the call fail.
func PreMulSumAt[T datatype.Number](scalar *T) Op { return Op(kernel.PreMulSumAt(scalar)) }
