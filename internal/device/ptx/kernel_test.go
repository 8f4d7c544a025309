package ptx

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/op"
)

var builtins = []kernel.Op{
	kernel.Sum, kernel.Prod, kernel.Min, kernel.Max, kernel.Avg, kernel.And, kernel.Or, kernel.Xor,
	kernel.LogicalAnd, kernel.LogicalOr, kernel.LogicalXor, kernel.Sum.Wide(), kernel.Prod.Wide(),
}

func TestForAcceptsWhatTheProcessorDoesAndReachesEveryKernel(t *testing.T) {
	types := []*element.Type{element.Of[bool](), element.Of[[2]float32](), element.Of[struct{ A bool }](), element.Of[[2][2]bool]()}
	for _, number := range datatype.All() {
		types = append(types, element.Number(number))
	}
	reached := map[Kernel]bool{}
	for _, o := range builtins {
		for _, typ := range types {
			_, err := kernel.ForElement(o, typ)
			k, ok := For(o, typ)
			require.Equal(t, err == nil, ok, "%v of %v", o, typ)
			if ok {
				reached[k] = true
			}
		}
	}
	assert.Len(t, allKernels(), len(reached))
	for _, k := range allKernels() {
		assert.True(t, reached[k], k.Name())
	}
}

func TestForRefusesOtherOps(t *testing.T) {
	typ := element.Of[float32]()
	custom := kernel.Cyclic(typ, func(_, _, _ []byte) {}, kernel.Sum)
	for _, o := range []kernel.Op{
		{}, kernel.MinLoc, kernel.MaxLoc, kernel.Replace, kernel.NoOp, custom,
		kernel.Sum.Reproducible(), kernel.Sum.Wide().Reproducible(), kernel.Max.Reproducible(),
		kernel.Op(op.PreMulSum(float32(2))), kernel.Op(op.Func(func(a, b float32) float32 { return a + b })),
	} {
		_, ok := For(o, typ)
		assert.False(t, ok, "%v", o)
	}
}

func TestNames(t *testing.T) {
	type flag bool
	for _, c := range []struct {
		op   kernel.Op
		typ  *element.Type
		name string
	}{
		{kernel.Sum, element.Of[float32](), "fold_sum_float32"},
		{kernel.Sum.Wide(), element.Of[float32](), "fold_sum_float32"},
		{kernel.Prod.Wide(), element.Of[int8](), "fold_prod_int8"},
		{kernel.Sum.Wide(), element.Of[datatype.BFloat16](), "fold_widesum_bfloat16"},
		{kernel.Prod.Wide(), element.Of[datatype.Float16](), "fold_wideprod_float16"},
		{kernel.LogicalXor, element.Of[uint8](), "fold_lxor_uint8"},
		{kernel.LogicalXor, element.Of[bool](), "fold_xor_uint8"},
		{kernel.LogicalOr, element.Of[flag](), "fold_or_uint8"},
		{kernel.And, element.Of[bool](), "fold_and_uint8"},
	} {
		k, ok := For(c.op, c.typ)
		require.True(t, ok, c.name)
		assert.Equal(t, c.name, k.Name())
	}
}

func TestForDoesNotAllocate(t *testing.T) {
	half, truth := element.Of[datatype.Float16](), element.Of[bool]()
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		For(kernel.Prod.Wide(), half)
		For(kernel.LogicalOr, truth)
		For(kernel.Sum, truth)
	}))
}

func TestGridCoversSmallDataAndIsBoundedForLarge(t *testing.T) {
	for _, c := range []struct{ vectors, multiprocessors, blocks int }{
		{0, 132, 1}, {1, 132, 1}, {256, 132, 1}, {257, 132, 2}, {math.MaxInt, 132, 132 * 24}, {1 << 20, 0, 1},
	} {
		blocks, threads := Grid(c.vectors, c.multiprocessors)
		assert.Equal(t, c.blocks, blocks, "%+v", c)
		assert.Equal(t, 256, threads)
	}
}

func allKernels() []Kernel {
	var all []Kernel
	for op := range operations {
		for _, t := range datatype.All() {
			if k := (Kernel{op, t}); k.valid() {
				all = append(all, k)
			}
		}
	}
	slices.SortFunc(all, func(a, b Kernel) int { return strings.Compare(a.Name(), b.Name()) })
	return all
}
