package kernel

import (
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

// requireLike checks a portable kernel against a scalar function.
func requireLike[T datatype.Number](t *testing.T, o Op, scalar func(x, y T) T, same func(x, y T) bool) {
	t.Helper()
	const n = 4000
	a, b, dst := randomSlice[T](seeded(1), n), randomSlice[T](seeded(2), n), make([]T, n)
	portable[o.code][datatype.Of[T]()].Combine(element.Bytes(dst), element.Bytes(a), element.Bytes(b))
	for i, got := range dst {
		if want := scalar(a[i], b[i]); !same(want, got) {
			t.Fatalf("%v of %T %v and %v = %v, want %v", o, got, a[i], b[i], got, want)
		}
	}
}

func requireLikeOperators[T integer | float](t *testing.T, same func(x, y T) bool) {
	t.Helper()
	requireLike(t, Sum, func(x, y T) T { return x + y }, same)
	requireLike(t, Prod, func(x, y T) T { return x * y }, same)
	requireLike(t, Min, func(x, y T) T { return min(x, y) }, same)
	requireLike(t, Max, func(x, y T) T { return max(x, y) }, same)
}

func equal[T comparable](x, y T) bool { return x == y }

// sameFloat tells the zeros apart, but not NaNs.
func sameFloat[T float](x, y T) bool {
	p, q := float64(x), float64(y)
	return math.Float64bits(p) == math.Float64bits(q) || math.IsNaN(p) && math.IsNaN(q)
}

func TestTwinsFollowGoOperators(t *testing.T) {
	requireLikeOperators(t, equal[int8])
	requireLikeOperators(t, equal[int16])
	requireLikeOperators(t, equal[int32])
	requireLikeOperators(t, equal[int64])
	requireLikeOperators(t, equal[uint8])
	requireLikeOperators(t, equal[uint16])
	requireLikeOperators(t, equal[uint32])
	requireLikeOperators(t, equal[uint64])
	requireLikeOperators(t, sameFloat[float32])
	requireLikeOperators(t, sameFloat[float64])
}

type half interface {
	datatype.Float16 | datatype.BFloat16
	Float32() float32
}

func requireLikeFloat32[H half](t *testing.T, round func(float32) H) {
	t.Helper()
	same := func(x, y H) bool { return sameFloat(x.Float32(), y.Float32()) }
	requireLike(t, Sum, func(x, y H) H { return round(x.Float32() + y.Float32()) }, same)
	requireLike(t, Prod, func(x, y H) H { return round(x.Float32() * y.Float32()) }, same)
	requireLike(t, Min, func(x, y H) H { return round(min(x.Float32(), y.Float32())) }, same)
	requireLike(t, Max, func(x, y H) H { return round(max(x.Float32(), y.Float32())) }, same)
}

func Test16BitTwinsRoundFloat32Results(t *testing.T) {
	requireLikeFloat32(t, datatype.NewFloat16)
	requireLikeFloat32(t, datatype.NewBFloat16)
}

func TestComplexTwinsFollowGoOperators(t *testing.T) {
	same128 := func(x, y complex128) bool { return sameFloat(real(x), real(y)) && sameFloat(imag(x), imag(y)) }
	same64 := func(x, y complex64) bool { return same128(complex128(x), complex128(y)) }
	requireLike(t, Sum, func(x, y complex64) complex64 { return x + y }, same64)
	requireLike(t, Prod, func(x, y complex64) complex64 { return x * y }, same64)
	requireLike(t, Sum, func(x, y complex128) complex128 { return x + y }, same128)
}

// Go's own complex128 product may be fused, so the reference is math/big.
func TestComplexProductIsNotFused(t *testing.T) {
	rng := seeded(1)
	times := func(x, y float64) float64 {
		product, _ := new(big.Float).Mul(big.NewFloat(x), big.NewFloat(y)).Float64()
		return product
	}
	for range 1000 {
		a, b, c, d := rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()
		got := []complex128{complex(a, b)}
		portable[codeProd][datatype.Complex128].Combine(element.Bytes(got), element.Bytes(got), element.Bytes([]complex128{complex(c, d)}))
		require.Equal(t, complex(times(a, c)-times(b, d), times(a, d)+times(b, c)), got[0])
	}
}
