package verify

import (
	"fmt"
	"math/bits"
)

// A symbol stands for one element of the input of some ranks, combined in some way.
type symbol struct {
	ranks    uint64 // none if the memory is unwritten
	index    int
	shape    uint64 // a hash of the expression's tree
	shuffled bool   // the operands are not in rank order
}

func input(rank, index int) symbol {
	return symbol{ranks: 1 << rank, index: index, shape: uint64(rank) + 1}
}

func (s symbol) String() string {
	if s.ranks == 0 {
		return "nothing"
	}
	return fmt.Sprintf("element %d of ranks %b", s.index, s.ranks)
}

func combine(a, b symbol) (symbol, error) {
	if a.index != b.index {
		return symbol{}, fmt.Errorf("combines different elements: %v with %v", a, b)
	}
	if a.ranks&b.ranks != 0 {
		return symbol{}, fmt.Errorf("counts a contribution twice: %v with %v", a, b)
	}
	high, low := bits.Mul64(a.shape^0x9e3779b97f4a7c15, b.shape^0xc2b2ae3d27d4eb4f)
	return symbol{
		ranks:    a.ranks | b.ranks,
		index:    a.index,
		shape:    high ^ low,
		shuffled: a.shuffled || b.shuffled || bits.Len64(a.ranks) > bits.TrailingZeros64(b.ranks),
	}, nil
}
