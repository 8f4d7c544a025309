package op

import (
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

// PreMulSum returns the sum over ranks of scalar * x, where each rank gives its
// own scalar. Each product is rounded as by [Prod] and then added as by [Sum],
// without fused multiply-add. T must be the type of the call's numbers: for
// float32 data write PreMulSum[float32](0.5), as a bare 0.5 is a float64.
func PreMulSum[T datatype.Number](scalar T) Op { return PreMulSumAt(&scalar) }

// PreMulSumAt is [PreMulSum] with a scalar that is read whenever a call runs, so
// one Op serves a scalar that changes. Like the call's input, it must not be
// written while the call is running. A nil pointer makes the call fail.
func PreMulSumAt[T datatype.Number](scalar *T) Op { return Op(kernel.PreMulSumAt(scalar)) }
