package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

func checkPreMul[T datatype.Number, W any](t *testing.T, variant func(Op) Op, multiply func(s, x T) W, sum func(a, b W) W, narrow func(W) T) {
	rapid.Check(t, func(t *rapid.T) {
		in := drawInputs[T](t)
		scalars := randomSlice[T](seeded(rapid.Uint64().Draw(t, "scalars")), len(in))
		want := scalarFold(in, func(rank int, x T) W { return multiply(scalars[rank], x) }, sum, narrow)
		requireSameBits(t, want, foldEach(t, func(rank int) Op { return variant(PreMulSumAt(&scalars[rank])) }, in...))
	})
}

func checkHalfPreMul[H half](t *testing.T, round func(float32) H) {
	narrow := func(x float32) H { return round(canonical(x)) }
	product := func(s, x H) float32 { return float32(s.Float32() * x.Float32()) }
	checkPreMul(t, Op.Wide, product, add, narrow)
	checkPreMul(t, identity, func(s, x H) H { return narrow(product(s, x)) }, func(a, b H) H { return narrow(a.Float32() + b.Float32()) }, identity)
}

// The conversions of products forbid fused multiply-add.
func TestPreMulSumFollowsGoOperators(t *testing.T) {
	withPortable(t, func(t *testing.T) {
		checkPreMul(t, identity, func(s, x int8) int8 { return s * x }, add, identity)
		checkPreMul(t, identity, func(s, x uint64) uint64 { return s * x }, add, identity)
		checkPreMul(t, Op.Wide, func(s, x float32) float32 { return float32(s * x) }, add, canonical)
		checkPreMul(t, identity, func(s, x float64) float64 { return float64(s * x) }, add, canonical)
		checkHalfPreMul(t, datatype.NewFloat16)
		checkHalfPreMul(t, datatype.NewBFloat16)
	})
}

func TestPreMulSumSpansBatchesAndRereadsItsScalar(t *testing.T) {
	var scalar complex128
	r := mustForElement[complex128](t, PreMulSumAt(&scalar))
	src, dst := make([]complex128, batchBytes/4+3), make([]complex128, batchBytes/4+3)
	for i := range src {
		src[i] = complex(float64(i), 1)
	}
	for _, scalar = range []complex128{2, 3i} {
		r.Widen(element.Bytes(dst), element.Bytes(src), 2)
		for i := range src {
			require.Equal(t, scalar*src[i], dst[i])
		}
	}
}

func BenchmarkPreMulSum(b *testing.B) { benchmarkFamily[float32](b, PreMulSumAt(new(float32(0.5)))) }
