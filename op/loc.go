package op

import (
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

// Loc is a value and where it was found, for [MinLoc] and [MaxLoc]. As for
// [Min], a complex T is an error.
type Loc[T datatype.Number] struct {
	Value T
	Index int
}

// The locating reductions are for [Loc], and for any other struct of exactly two
// fields: a real number and then an integer. Of equal values, the one with the
// smaller index wins. NaN beats every number and ties with any other NaN, and -0
// is below +0. The winner is copied whole, so a NaN keeps its payload.
var (
	// MinLoc keeps the least value and its index.
	MinLoc = Op(kernel.MinLoc)

	// MaxLoc keeps the greatest value and its index.
	MaxLoc = Op(kernel.MaxLoc)
)
