package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

func mustForElement[T any](t require.TestingT, o Op) Reduction {
	r, err := ForElement(o, element.Of[T]())
	require.NoError(t, err)
	require.Equal(t, r.Widen == nil, r.Narrow == nil)
	return r
}

// foldEach reduces one input a rank as the engine might: at any alignment, cut
// between any two elements, and with dst as a, as b or apart.
func foldEach[T any](t *rapid.T, opOf func(rank int) Op, inputs ...[]T) []T {
	n := len(inputs[0])
	var r Reduction
	var total guarded
	for rank, input := range inputs {
		r = mustForElement[T](t, opOf(rank))
		next := guard(t, element.Bytes(input))
		if src := next; r.Widen != nil {
			if len(src.data) != n*r.Size || rapid.Bool().Draw(t, "widen apart") {
				next = guard(t, make([]byte, n*r.Size))
			}
			r.Widen(next.data, src.data, len(inputs))
		}
		if rank > 0 {
			dst := []guarded{total, next, guard(t, make([]byte, n*r.Size))}[rapid.IntRange(0, 2).Draw(t, "dst")]
			cut := rapid.IntRange(0, n).Draw(t, "cut") * r.Size
			r.Combine(dst.data[:cut], total.data[:cut], next.data[:cut])
			r.Combine(dst.data[cut:], total.data[cut:], next.data[cut:])
			next = dst
		}
		total = next
		total.requireHolds(t, total.data)
	}
	result := make([]T, n)
	if wide := total; r.Narrow != nil {
		total = guard(t, element.Bytes(result))
		r.Narrow(total.data, wide.data, len(inputs))
		total.requireHolds(t, total.data)
	}
	copy(element.Bytes(result), total.data)
	return result
}

func fold[T any](t *rapid.T, o Op, inputs ...[]T) []T {
	return foldEach(t, func(int) Op { return o }, inputs...)
}

// drawInputs returns equally long inputs for one to four ranks.
func drawInputs[T datatype.Number](t *rapid.T) [][]T {
	rng, n := seeded(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(0, 150).Draw(t, "n")
	inputs := make([][]T, rapid.IntRange(1, 4).Draw(t, "ranks"))
	for rank := range inputs {
		inputs[rank] = randomSlice[T](rng, n)
	}
	return inputs
}

// scalarFold is the plain Go that foldEach is checked against.
func scalarFold[T, W any](inputs [][]T, widen func(rank int, x T) W, combine func(a, b W) W, narrow func(W) T) []T {
	result := make([]T, len(inputs[0]))
	for i := range result {
		total := widen(0, inputs[0][i])
		for rank := 1; rank < len(inputs); rank++ {
			total = combine(total, widen(rank, inputs[rank][i]))
		}
		result[i] = narrow(total)
	}
	return result
}

func plainFold[T any](inputs [][]T, combine func(a, b T) T) []T {
	return scalarFold(inputs, func(_ int, x T) T { return x }, combine, identity)
}

func identity[T any](x T) T { return x }

func requireSameBits[T any](t require.TestingT, want, got []T) {
	require.Equal(t, element.Bytes(want), element.Bytes(got))
}

// withPortable runs f with the selected kernels and then with their twins.
func withPortable(t *testing.T, f func(t *testing.T)) {
	t.Run("selected", f)
	if fast := selected; Name() != "portable" {
		defer func() { selected = fast }()
		selected = portable
		t.Run("portable", f)
	}
}
