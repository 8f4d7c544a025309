package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func checkBitwise[T integer](t *testing.T) {
	truth := func(_ int, x T) bool { return x != 0 }
	number := func(b bool) T { return map[bool]T{true: 1}[b] }
	rapid.Check(t, func(t *rapid.T) {
		in := drawInputs[T](t)
		require.Equal(t, plainFold(in, func(a, b T) T { return a & b }), fold(t, And, in...))
		require.Equal(t, plainFold(in, func(a, b T) T { return a | b }), fold(t, Or, in...))
		require.Equal(t, plainFold(in, func(a, b T) T { return a ^ b }), fold(t, Xor, in...))
		require.Equal(t, scalarFold(in, truth, func(a, b bool) bool { return a && b }, number), fold(t, LogicalAnd, in...))
		require.Equal(t, scalarFold(in, truth, func(a, b bool) bool { return a || b }, number), fold(t, LogicalOr, in...))
		require.Equal(t, scalarFold(in, truth, func(a, b bool) bool { return a != b }, number), fold(t, LogicalXor, in...))
	})
}

func TestBitwiseAndLogicalFollowGoOperators(t *testing.T) {
	withPortable(t, func(t *testing.T) {
		checkBitwise[int8](t)
		checkBitwise[uint16](t)
		checkBitwise[int32](t)
		checkBitwise[uint64](t)
	})
}

func BenchmarkBitwise(b *testing.B) { benchmarkFamily[uint32](b, Xor, LogicalOr) }
