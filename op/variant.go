package op

import "github.com/tutti/tutti/internal/data/kernel"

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
