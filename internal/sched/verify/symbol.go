package verify

import (
	"errors"
	"fmt"
	"math/bits"
)

// A symbol stands for one element of the input of some ranks, combined in some way.
type symbol struct {
	ranks    uint64 // none if the memory is unwritten
	shape    uint64 // a hash of the expression's tree
	index    int32
	shuffled bool // the operands are not in rank order
}

func input(rank, index int) symbol {
	return symbol{ranks: 1 << rank, index: int32(index), shape: uint64(rank) + 1}
}

func (s symbol) String() string {
	if s.ranks == 0 {
		return "nothing"
	}
	return fmt.Sprintf("element %d of ranks %b", s.index, s.ranks)
}

var errUnwritten = errors.New("reads unwritten memory")

func combine(a, b symbol) (symbol, error) {
	if a.ranks == 0 || b.ranks == 0 {
		return symbol{}, errUnwritten
	}
	if a.index != b.index {
		return symbol{}, fmt.Errorf("combines different elements: %v with %v", a, b)
	}
	if a.ranks&b.ranks != 0 {
		return symbol{}, fmt.Errorf("counts a contribution twice: %v with %v", a, b)
	}
	return symbol{
		ranks:    a.ranks | b.ranks,
		index:    a.index,
		shape:    join(a.shape, b.shape),
		shuffled: a.shuffled || b.shuffled || bits.Len64(a.ranks) > bits.TrailingZeros64(b.ranks),
	}, nil
}

// join returns the shape of an expression from those of its left and right operands.
func join(left, right uint64) uint64 {
	high, low := bits.Mul64(left^0x9e3779b97f4a7c15, right^0xc2b2ae3d27d4eb4f)
	return high ^ low
}
