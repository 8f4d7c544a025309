package ptx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/test/long"
)

var errWrongResult = errors.New("wrong result")

// foldOnProcessor is what a kernel must equal.
func foldOnProcessor(r kernel.Reduction, size int, sources [][]byte) []byte {
	widen, narrow := r.Widen, r.Narrow
	if widen == nil {
		widen = func(dst, src []byte, _ int) { copy(dst, src) }
		narrow = widen
	}
	ranks, result := len(sources), make([]byte, len(sources[0]))
	total := make([]byte, len(result)/size*r.Size)
	next := slices.Clone(total)
	widen(total, sources[0], ranks)
	for _, source := range sources[1:] {
		widen(next, source, ranks)
		r.Combine(total, total, next)
	}
	narrow(result, total, ranks)
	return result
}

// A subject is a kernel's text, and the reduction that it claims to be.
type subject struct {
	program   *program
	reduction kernel.Reduction
	typ       *element.Type
}

func newSubject(t *testing.T, o kernel.Op, typ *element.Type, edit func(source string) string) subject {
	t.Helper()
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("a GPU is little-endian, and this processor is not")
	}
	k, ok := For(o, typ)
	require.True(t, ok)
	p, err := parse(edit(k.Source()))
	require.NoError(t, err)
	require.Equal(t, k.Name(), p.name)
	r, err := kernel.ForElement(o, typ)
	require.NoError(t, err)
	return subject{p, r, typ}
}

func unedited(source string) string { return source }

func (s subject) compare(sources [][]byte, g grid) error {
	memory, ranks := newBuffers(sources), len(sources)
	if err := s.program.run(memory, g, dstAddress, srcAddress, sourceStride, uint64(len(memory.dst)/Vector), uint64(ranks)); err != nil {
		return err
	}
	want, size := foldOnProcessor(s.reduction, s.typ.Size, sources), s.typ.Size
	for at := 0; at < len(want); at += size {
		if got := memory.dst[at:][:size]; !bytes.Equal(got, want[at:][:size]) {
			var inputs [][]byte
			for _, source := range sources[:min(ranks, 5)] {
				inputs = append(inputs, source[at:][:size])
			}
			return fmt.Errorf("%w at byte %d of %d ranks: %x gave %x, not %x", errWrongResult, at, ranks, inputs, got, want[at:][:size])
		}
	}
	return nil
}

// check returns the first way in which s fails. With manyRanks it also averages tens of thousands of ranks, which is slow.
func (s subject) check(o kernel.Op, manyRanks bool) error {
	type launch struct {
		sources [][]byte
		grid    grid
	}
	f, random := formatOf(s.typ.Number), rand.New(rand.NewPCG(1, 2))
	smaller, larger := grid{3, 2}, grid{3, 16}
	launches := []launch{{f.mixed(2, 0, random), smaller}, {f.mixed(300, 4, random), grid{1, 1}}}
	for _, ranks := range []int{1, 2, 3, 5} {
		launches = append(launches,
			launch{f.edgePairs(ranks, random), smaller},
			launch{f.mixed(ranks, 203, random), smaller},
			launch{f.mixed(ranks, 37, random), larger})
	}
	if o.IsAvg() && manyRanks {
		// The most ranks, and a count that lifts the mean of Float16's largest to where it would round to infinity.
		for _, ranks := range []int{65536, 33000} {
			launches = append(launches, launch{f.equalExtremes(ranks), smaller})
		}
	}
	for _, l := range launches {
		if err := s.compare(l.sources, l.grid); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryKernelEqualsTheProcessor(t *testing.T) {
	checked := map[Kernel]bool{}
	for _, o := range builtins {
		for _, number := range datatype.All() {
			typ := element.Number(number)
			if k, ok := For(o, typ); ok && !checked[k] {
				checked[k] = true
				manyRanks := long.Pick(number == datatype.Half || number == datatype.Int64, true)
				t.Run(k.Name(), func(t *testing.T) { assert.NoError(t, newSubject(t, o, typ, unedited).check(o, manyRanks)) })
			}
		}
	}
	assert.Len(t, checked, len(allKernels()))
}

func TestBoolsEqualTheProcessorOnTheGridThatIsAdvised(t *testing.T) {
	const vectors = 300
	random := rand.New(rand.NewPCG(1, 2))
	sources := format{bits: 8}.sources(3, vectors*Vector, func(_, _ int) uint64 { return random.Uint64N(2) })
	blocks, threads := Grid(vectors, 1)
	for _, o := range []kernel.Op{kernel.And, kernel.Or, kernel.Xor, kernel.LogicalAnd, kernel.LogicalOr, kernel.LogicalXor} {
		assert.NoError(t, newSubject(t, o, element.Of[bool](), unedited).compare(sources, grid{blocks, threads}), "%v", o)
	}
}

func TestIndicesHave64Bits(t *testing.T) {
	const blocks, threads, block, id = 1 << 24, 1 << 10, 1 << 23, 5
	const first, second = (block*threads + id) * Vector, ((block+blocks)*threads + id) * Vector
	s := newSubject(t, kernel.Sum, element.Of[float32](), unedited)
	var log accessLog
	require.NoError(t, s.program.runThread(&log, grid{blocks, threads}, block, id, dstAddress, 0, 1<<50, 2*blocks*threads, 2))
	assert.Equal(t, []uint64{first, first + 1<<50, second, second + 1<<50}, log.loads)
	assert.Equal(t, []uint64{dstAddress + first, dstAddress + second}, log.stores)
}

func TestMutatedKernelsAreCaught(t *testing.T) {
	for _, c := range []struct {
		mistake  string
		op       kernel.Op
		typ      datatype.Type
		old, new string
	}{
		{"the GPU's own NaN", kernel.Sum, datatype.Float32, "-1", "0x7fffffff"},
		{"a lone NaN changed", kernel.Sum, datatype.Float64, "bra store", "bra finish"},
		{"a NaN dropped", kernel.Min, datatype.Float32, "%p, %a1, %x1", "%p, %a1, %a1"},
		{"a NaN rounded", kernel.Sum, datatype.BHalf, "@%p add.u32", "add.u32"},
		{"ties rounded up", kernel.Sum.Wide(), datatype.BHalf, "add.u32 %t, %t, 0x7fff", "mov.u32 %t, 0x8000"},
		{"no rounding between ranks", kernel.Sum, datatype.Half, "cvt.f32.f16 %a3, %h", "mov.b32 %t, 0"},
		{"no scaling", kernel.Avg, datatype.Float32, "shl.b32 %scale, %exponent, 23", "mov.f32 %scale, 0f3f800000"},
		{"no clamp", kernel.Avg, datatype.Half, "0f477fe000", "0f7f800000"},
		{"infinity clamped", kernel.Avg, datatype.Half, "@%p max.f32", "max.f32"},
		{"a mean rounded down", kernel.Avg, datatype.Int64, "@%p add.s64 %a0, %a0, 1", "mov.b64 %t, 0"},
		{"a total taken as signed", kernel.Avg, datatype.Uint16, "div.u32", "div.s32"},
		{"no sign", kernel.Max, datatype.Int8, "bfe.s32 %x15", "bfe.u32 %x15"},
		{"the low bit as the truth", kernel.LogicalOr, datatype.Int64, "min.u64", "and.b64"},
		{"the conjugate", kernel.Prod, datatype.Complex64, "add.rn.f64", "sub.rn.f64"},
		{"vectors skipped", kernel.Xor, datatype.Uint8, "%index, %index, %step", "%index, %index, 1000"},
	} {
		t.Run(c.mistake, func(t *testing.T) {
			s := newSubject(t, c.op, element.Number(c.typ), func(source string) string {
				require.Contains(t, source, c.old)
				return strings.ReplaceAll(source, c.old, c.new)
			})
			assert.ErrorIs(t, s.check(c.op, true), errWrongResult)
		})
	}
}
