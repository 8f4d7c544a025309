package kernel

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
)

func TestForServesAllButOrderingsOfComplexNumbers(t *testing.T) {
	for _, o := range allOps {
		for _, typ := range datatype.All() {
			r, err := For(o, typ)
			if typ >= datatype.Complex64 && (o == Min || o == Max) {
				require.ErrorContains(t, err, "complex numbers have no order")
				continue
			}
			require.NoError(t, err)
			assert.Equal(t, o == Avg, r.Widen != nil && r.Narrow != nil)
			assert.Contains(t, []int{1, 2, 4, 8, 16}, r.Size)
		}
	}
}

func TestForRejectsInvalidArguments(t *testing.T) {
	_, err := For(Op{}, datatype.Int8)
	require.ErrorContains(t, err, "pass op.Sum")
	for _, typ := range []datatype.Type{0, typeLimit} {
		_, err = For(Sum, typ)
		require.ErrorContains(t, err, "not an element type")
	}
}

func TestCodesAreStable(t *testing.T) {
	for i, o := range []Op{{}, Sum, Prod, Min, Max, Avg} {
		assert.Equal(t, uint8(i), o.code, "%v", o)
	}
}

func TestBytesSharesMemory(t *testing.T) {
	assert.Nil(t, element.Bytes[float32](nil))
	s := make([]uint16, 2, 8)
	b := element.Bytes(s)
	require.Equal(t, 4, cap(b))
	b[2], b[3] = 1, 1
	assert.Equal(t, []uint16{0, 0x101}, s)
}

func TestKernelsDoNotAllocate(t *testing.T) {
	eachReduction(t, func(t *testing.T, typ datatype.Type, fast, _ Reduction) {
		const n = 37
		input, wide := make([]byte, n*typ.Size()), make([]byte, n*fast.Size)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			fast.Combine(wide, wide, wide)
			if fast.Widen != nil {
				fast.Widen(wide, input, 3)
				fast.Narrow(input, wide, 3)
			}
		}))
	})
}

// benchmarkSides times the selected and the portable Reduction side by side.
// setup returns the call to time, for inputs of size bytes.
func benchmarkSides(b *testing.B, o Op, setup func(r Reduction, typ datatype.Type, size int) func()) {
	for _, typ := range datatype.All() {
		for _, size := range []int{32, 8 << 10, 4 << 20} {
			run := func(name string, r Reduction) {
				if r.Combine == nil {
					return
				}
				b.Run(fmt.Sprintf("op=%v/type=%v/bytes=%d/kernels=%s", o, typ, size, name), func(b *testing.B) {
					call := setup(r, typ, size)
					b.SetBytes(int64(size))
					for b.Loop() {
						call()
					}
				})
			}
			if Name() != "portable" {
				run(Name(), selected[o.code][typ])
			}
			run("portable", portable[o.code][typ])
		}
	}
}

// ordinary returns bytes that read as normal numbers in every float format.
func ordinary(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = 0x3c + byte(i%3)
	}
	return data
}

func BenchmarkCombine(b *testing.B) {
	for _, o := range []Op{Sum, Prod, Min, Max} {
		benchmarkSides(b, o, func(r Reduction, _ datatype.Type, size int) func() {
			dst, x, y := ordinary(size), ordinary(size), ordinary(size)
			return func() { r.Combine(dst, x, y) }
		})
	}
}

func BenchmarkWiden(b *testing.B) {
	benchmarkSides(b, Avg, func(r Reduction, typ datatype.Type, size int) func() {
		wide, input := ordinary(size/typ.Size()*r.Size), ordinary(size)
		return func() { r.Widen(wide, input, 3) }
	})
}

func BenchmarkNarrow(b *testing.B) {
	benchmarkSides(b, Avg, func(r Reduction, typ datatype.Type, size int) func() {
		wide, result := ordinary(size/typ.Size()*r.Size), ordinary(size)
		return func() { r.Narrow(result, wide, 3) }
	})
}
