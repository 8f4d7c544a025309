package kernel

import (
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tutti/tutti/internal/data/element"
)

// An affine is x -> scale*x + shift. Composing them is associative but not commutative.
type affine struct{ scale, shift, steps uint64 }

func compose(a, b affine) affine {
	return affine{a.scale * b.scale, a.shift*b.scale + b.shift, a.steps + b.steps}
}

func composeAll(dst, a, b []affine) {
	for i := range dst {
		dst[i] = compose(a[i], b[i])
	}
}

func checkUser[T any](t *testing.T, longest int, f func(a, b T) T) {
	rapid.Check(t, func(t *rapid.T) {
		o := User(func(dst, a, b []T) {
			for _, s := range [][]T{dst, a, b} {
				// checkptr looks only at the alignment of types that hold pointers.
				require.Zero(t, uintptr(unsafe.Pointer(&s[0]))%unsafe.Alignof(s[0]))
				require.Equal(t, []int{len(dst), len(dst)}, []int{len(s), cap(s)})
			}
			for i := range dst {
				dst[i] = f(a[i], b[i])
			}
		})
		rng, n := seeded(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(0, longest).Draw(t, "n")
		in := [][]T{make([]T, n), make([]T, n), make([]T, n)}
		for _, input := range in {
			memory := element.Bytes(input)
			copy(memory, element.Bytes(randomSlice[uint64](rng, len(memory)/8+1)))
		}
		requireSameBits(t, plainFold(in, f), fold(t, o, in...))
	})
}

func TestUserFunctionGetsAlignedOperandsInOrder(t *testing.T) {
	type huge [batchBytes/4 + 1]uint32
	checkUser(t, 600, compose)
	checkUser(t, 50, func(a, b [3]byte) [3]byte { return [3]byte{a[0], b[1], a[2] + b[2]} })
	checkUser(t, 3, func(a, b huge) huge {
		a[0], a[len(a)-1] = a[0]+b[0], b[len(b)-1]
		return a
	})
}

func TestUserFunctionServesManyGoroutines(t *testing.T) {
	r := mustForElement[affine](t, User(composeAll))
	var all sync.WaitGroup
	for g := range uint64(8) {
		all.Go(func() {
			steps, want := make([]affine, 500), make([]affine, 500)
			for i := range steps {
				steps[i], want[i] = affine{1, g, 1}, affine{1, 50 * g, 50}
			}
			step := append(make([]byte, 1), element.Bytes(steps)...)[1:]
			total := append(make([]byte, 3), step...)[3:]
			for range 49 {
				r.Combine(total, total, step)
			}
			assert.Equal(t, element.Bytes(want), total)
		})
	}
	all.Wait()
}

func TestUserPanicIsNotRecovered(t *testing.T) {
	r := mustForElement[int64](t, User(func(_, _, _ []int64) { panic("mine") }))
	memory := element.Bytes(make([]int64, 2))
	for _, b := range [][]byte{memory[:8], memory[1:9]} {
		assert.PanicsWithValue(t, "mine", func() { r.Combine(b, b, b) })
	}
}

func BenchmarkUser(b *testing.B) { benchmarkFamily[affine](b, User(composeAll)) }
