package bench

import (
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// period is how often the inputs repeat, so that the reference for any length is quick to work out.
// It is prime, so data that lands a chunk or a block out of place is noticed.
const period = 1021

// unwritten fills outputs before a call. No result equals it.
const unwritten = -1

// A pattern is the data of a run, and the reference that results are checked against.
type pattern[T any] struct {
	input     func(rank, i int) T
	reduced   func(below, i int) T // the reduction of the inputs of the ranks below that one
	unwritten T
}

func arithmeticPattern[T any](o op.Op, ranks int, from func(float64) T) pattern[T] {
	return pattern[T]{
		input:     func(rank, i int) T { return from(input(o, rank, ranks, i)) },
		reduced:   func(below, i int) T { return from(reduced(o, below, ranks, i)) },
		unwritten: from(unwritten),
	}
}

// fill sets buf to values that repeat every period.
func fill[T any](buf []T, value func(i int) T) {
	n := min(len(buf), period)
	for i := range n {
		buf[i] = value(i)
	}
	for n < len(buf) {
		n += copy(buf[n:], buf[:n])
	}
}

// input returns element i of a rank's input: a small whole number, chosen so that every partial result of o is exact
// in every type. The result then does not depend on the algorithm.
func input(o op.Op, rank, ranks, i int) float64 {
	i %= period
	noise := int((uint32(rank*period+i+1) * 2654435761) >> 16)
	turn := (rank + i) % ranks
	switch o {
	case op.Prod:
		if turn >= 6 {
			return 1
		}
		return float64(1 + noise%2)
	case op.Sum, op.Avg:
		const most = 127 // in all, as int8 holds
		if turn >= most {
			return 0
		}
		return float64(noise % (1 + max(most/ranks, 1)))
	}
	return float64(noise % 127)
}

// reduced returns element i of the reduction of the inputs of the ranks below that one.
func reduced(o op.Op, below, ranks, i int) float64 {
	result := input(o, 0, ranks, i)
	for rank := 1; rank < below; rank++ {
		switch x := input(o, rank, ranks, i); o {
		case op.Prod:
			result *= x
		case op.Min:
			result = min(result, x)
		case op.Max:
			result = max(result, x)
		default:
			result += x
		}
	}
	if o == op.Avg {
		result /= float64(ranks)
	}
	return result
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func isLogical(o op.Op) bool { return o == op.LogicalAnd || o == op.LogicalOr || o == op.LogicalXor }

func onBits(o op.Op) bool { return o == op.And || o == op.Or || o == op.Xor || isLogical(o) }

func integerPattern[T integer](o op.Op, ranks int) pattern[T] {
	if !onBits(o) {
		return arithmeticPattern(o, ranks, func(x float64) T { return T(int64(x)) })
	}
	width := 8 * uint64(datatype.Of[T]().Size())
	return pattern[T]{
		input: func(rank, i int) T {
			word := inputBits(o, rank, ranks, i)
			if isLogical(o) {
				// True is any one bit, which catches a reduction that is bitwise or reads only the low byte.
				return T(word << (scramble(rank, i) >> 8 % width))
			}
			return T(word)
		},
		reduced:   func(below, i int) T { return T(reducedBits(o, below, ranks, i)) },
		unwritten: ^T(0),
	}
}

// inputBits returns element i of a rank's input: 64 bits, or for a logical reduction 0 or 1.
func inputBits(o op.Op, rank, ranks, i int) uint64 {
	i %= period
	word := scramble(rank, i)
	// Only two ranks give noise to each element of an AND or an OR. Noise from many ranks would make every result the same.
	if (rank+i)%ranks >= 2 {
		switch o {
		case op.And, op.LogicalAnd:
			word = ^uint64(0)
		case op.Or, op.LogicalOr:
			word = 0
		}
	}
	if isLogical(o) {
		return word & 1
	}
	return word &^ (1 << (i % 8)) // clear on all ranks, so that no result looks unwritten
}

// reducedBits returns element i of the reduction of the inputs of the ranks below that one.
func reducedBits(o op.Op, below, ranks, i int) uint64 {
	result := inputBits(o, 0, ranks, i)
	for rank := 1; rank < below; rank++ {
		switch word := inputBits(o, rank, ranks, i); o {
		case op.And, op.LogicalAnd:
			result &= word
		case op.Or, op.LogicalOr:
			result |= word
		default:
			result ^= word
		}
	}
	return result
}

// scramble returns 64 bits of noise, by the steps of SplitMix64.
func scramble(rank, i int) uint64 {
	x := uint64(rank*period+i%period+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
