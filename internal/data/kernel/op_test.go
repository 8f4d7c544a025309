package kernel

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
)

func TestOpIsSmall(t *testing.T) { assert.LessOrEqual(t, unsafe.Sizeof(Op{}), uintptr(16)) }

func TestPropertiesSurviveVariantsAndCyclic(t *testing.T) {
	properties := func(o Op) [3]bool { return [3]bool{o.Commutes(), o.IsReproducible(), o.IsUser()} }
	user := User(composeAll)
	for o, want := range map[Op][3]bool{
		Sum:                               {true, false, false},
		Avg.Reproducible():                {true, true, false},
		Sum.Wide():                        {true, false, false},
		PreMulSumAt(new(1)):               {true, false, false},
		user:                              {false, false, true},
		user.Reproducible():               {false, true, true},
		user.Reproducible().Commutative(): {true, true, true},
	} {
		custom := Cyclic(element.Of[[2]byte](), xorBytes, o)
		assert.Equal(t, want, properties(o), "%v", o)
		assert.Equal(t, want, properties(custom), "like %v", o)
		assert.Equal(t, o == Avg.Reproducible(), o.IsAvg())
		assert.False(t, custom.IsAvg())
	}
}

func TestCyclicRunsItsKernelOnItsType(t *testing.T) {
	o := Cyclic(element.Of[[3]byte](), xorBytes, Sum.Wide().Reproducible())
	assert.Equal(t, "cyclic (reproducible)", o.String())
	r, b := mustForElement[[3]byte](t, o), []byte{1, 2, 3}
	r.Combine(b, b, []byte{1, 1, 1})
	assert.Equal(t, []byte{0, 3, 2}, b)
	assert.Equal(t, 3, r.Size)
	_, err := ForElement(o, element.Byte)
	require.ErrorContains(t, err, "combines [3]uint8, but the elements are uint8")
}

// passOver returns one Widen, Combine and Narrow of size bytes of T that start at the given offset.
func passOver[T any](tb testing.TB, o Op, size, offset int) func() {
	r, n := mustForElement[T](tb, o), size/element.Of[T]().Size
	buffer := func(size int) []byte { return ordinary(offset + size)[offset:] }
	input, output := buffer(n*element.Of[T]().Size), buffer(n*element.Of[T]().Size)
	dst, a, b := buffer(n*r.Size), buffer(n*r.Size), buffer(n*r.Size)
	copy(b, b[1:]) // So that a and b differ.
	return func() {
		if r.Widen != nil {
			r.Widen(a, input, 2)
		}
		r.Combine(dst, a, b)
		if r.Narrow != nil {
			r.Narrow(output, dst, 2)
		}
	}
}

func TestNoFamilyAllocates(t *testing.T) {
	const size = 3 * batchBytes
	for name, pass := range map[string]func(){
		"bitwise":        passOver[int32](t, And, size, 1),
		"logical":        passOver[int32](t, LogicalAnd, size, 1),
		"loc":            passOver[loc[float32, int]](t, MaxLoc, size, 1),
		"premul":         passOver[float32](t, PreMulSumAt(new(float32(2))), size, 1),
		"aligned user":   passOver[affine](t, User(composeAll), size, 0),
		"unaligned user": passOver[affine](t, User(composeAll), size, 1),
	} {
		// The race detector makes a pool drop a quarter of its items, which the average rounds away.
		assert.Zero(t, testing.AllocsPerRun(200, pass), name)
	}
}

func benchmarkFamily[T any](b *testing.B, ops ...Op) {
	const size = 12 << 10
	for _, o := range ops {
		for offset := range 2 {
			b.Run(fmt.Sprintf("op=%v/offset=%d", o, offset), func(b *testing.B) {
				pass := passOver[T](b, o, size, offset)
				b.SetBytes(size)
				for b.Loop() {
					pass()
				}
			})
		}
	}
}
