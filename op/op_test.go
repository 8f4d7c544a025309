package op_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/op"
)

// overRanks reduces one value a rank, in rank order. ops holds one Op for all ranks, or one for each.
func overRanks[T any](t *testing.T, ops []op.Op, values ...T) T {
	t.Helper()
	var r kernel.Reduction
	var total []byte
	for rank := range values {
		var err error
		r, err = kernel.ForElement(kernel.Op(ops[rank%len(ops)]), element.Of[T]())
		require.NoError(t, err)
		own, next := element.Bytes(values[rank:rank+1]), make([]byte, r.Size)
		copy(next, own)
		if r.Widen != nil {
			r.Widen(next, own, len(values))
		}
		if rank > 0 {
			r.Combine(next, total, next)
		}
		total = next
	}
	result := make([]T, 1)
	copy(element.Bytes(result), total)
	if r.Narrow != nil {
		r.Narrow(element.Bytes(result), total, len(values))
	}
	return result[0]
}

func reduce[T any](t *testing.T, o op.Op, values ...T) T {
	t.Helper()
	return overRanks(t, []op.Op{o}, values...)
}

func TestLogicalTakesAnyNonZeroAsTrue(t *testing.T) {
	assert.Equal(t, 0, reduce(t, op.LogicalXor, 2, 4))
	assert.Equal(t, 1, reduce(t, op.LogicalAnd, 2, 4))
	for _, o := range []op.Op{op.LogicalAnd, op.LogicalOr, op.LogicalXor} {
		assert.Equal(t, int64(1), reduce[int64](t, o, math.MinInt64), "%v of one rank", o)
	}
}

func TestBools(t *testing.T) {
	type flag bool
	a, b, dst := []flag{false, false, true, true}, []flag{false, true, false, true}, make([]flag, 4)
	for ops, want := range map[[2]op.Op][]flag{
		{op.And, op.LogicalAnd}: {false, false, false, true},
		{op.Or, op.LogicalOr}:   {false, true, true, true},
		{op.Xor, op.LogicalXor}: {false, true, true, false},
	} {
		for _, o := range ops {
			require.NoError(t, op.Apply(dst, a, b, o))
			assert.Equal(t, want, dst, "%v", o)
		}
	}
}

func TestLocKeepsTheSmallerIndexOnATie(t *testing.T) {
	values := []op.Loc[int]{{5, 9}, {3, 7}, {3, 2}, {5, 4}}
	assert.Equal(t, op.Loc[int]{3, 2}, reduce(t, op.MinLoc, values...))
	assert.Equal(t, op.Loc[int]{5, 4}, reduce(t, op.MaxLoc, values...))
}

func TestLocOrdersNaNAndZeros(t *testing.T) {
	type loc = op.Loc[float64]
	zeros := []loc{{0, 1}, {math.Copysign(0, -1), 2}, {0, 3}}
	assert.Equal(t, 2, reduce(t, op.MinLoc, zeros...).Index)
	assert.Equal(t, 1, reduce(t, op.MaxLoc, zeros...).Index)
	for _, o := range []op.Op{op.MinLoc, op.MaxLoc} {
		assert.Equal(t, 3, reduce(t, o, loc{math.Inf(-1), 0}, loc{math.NaN(), 4}, loc{-math.NaN(), 3}, loc{math.Inf(1), 1}).Index)
	}
}

func TestPreMulSumTakesAScalarFromEachRank(t *testing.T) {
	ops := []op.Op{op.PreMulSum(2), op.PreMulSumAt(new(3))}
	assert.Equal(t, 320, overRanks(t, ops, 10, 100))
	assert.Equal(t, ops[0].String(), ops[1].String())
}

type digits struct{ value, scale int }

func concatenate(a, b digits) digits { return digits{a.value*b.scale + b.value, a.scale * b.scale} }

func TestFuncIsAppliedInRankOrder(t *testing.T) {
	ranks := []digits{{1, 10}, {2, 10}, {3, 10}, {4, 10}}
	for rank, want := range []int{1, 12, 123, 1234} {
		assert.Equal(t, want, reduce(t, op.Func(concatenate), ranks[:rank+1]...).value)
	}
}

func TestFuncTakesAnyTypeOfTheSameShape(t *testing.T) {
	type twin struct{ v, s int }
	assert.Equal(t, twin{12, 100}, reduce(t, op.Func(concatenate), twin{1, 10}, twin{2, 10}))
}

func TestWideKeepsSmallTerms(t *testing.T) {
	one := datatype.NewBFloat16(1)
	values := []datatype.BFloat16{datatype.NewBFloat16(256), one, one, one, one, one, one, one, one}
	assert.Equal(t, "256", reduce(t, op.Sum, values...).String())
	assert.Equal(t, "264", reduce(t, op.Sum.Wide(), values...).String())
	assert.Equal(t, "264", reduce(t, op.PreMulSum(one).Wide(), values...).String())
}

func TestWideOverflowsOnlyAtTheEnd(t *testing.T) {
	big, minus := datatype.NewFloat16(60000), datatype.NewFloat16(-60000)
	assert.Equal(t, big, reduce(t, op.Sum.Wide(), big, big, minus))
	assert.Equal(t, "+Inf", reduce(t, op.Sum.Wide(), big, big).String())
}

func TestVariants(t *testing.T) {
	user := op.Func(concatenate)
	for want, o := range map[string]op.Op{
		"none":                             op.Op{}.Commutative().Wide().Reproducible(),
		"min":                              op.Min.Commutative().Wide(),
		"sum (wide, reproducible)":         op.Sum.Reproducible().Wide().Wide(),
		"premulsum (wide)":                 op.PreMulSum(1.5).Wide(),
		"func":                             user,
		"func (commutative, reproducible)": user.Reproducible().Commutative(),
	} {
		assert.Equal(t, want, o.String())
	}
	assert.Equal(t, op.Sum.Wide().Reproducible(), op.Sum.Reproducible().Wide())
	assert.Equal(t, op.Sum, op.Sum.Commutative())
	assert.Equal(t, 7, reduce(t, op.Sum.Wide().Reproducible(), 3, 4))
}

func TestParseKnowsEveryBuiltIn(t *testing.T) {
	for name, want := range map[string]op.Op{
		"sum": op.Sum, "prod": op.Prod, "min": op.Min, "max": op.Max, "avg": op.Avg, "and": op.And, "or": op.Or, "xor": op.Xor,
		"land": op.LogicalAnd, "lor": op.LogicalOr, "lxor": op.LogicalXor, "minloc": op.MinLoc, "maxloc": op.MaxLoc,
	} {
		got, err := op.Parse(name)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, name := range []string{"", "none", "func", "premulsum"} {
		_, err := op.Parse(name)
		require.ErrorContains(t, err, "unknown reduction")
	}
}

func refusal[T any](o op.Op) error { return op.Apply[T](nil, nil, nil, o) }

func TestRefusalsSayWhatToUse(t *testing.T) {
	type three struct{ A, B, C int }
	type floatIndex struct{ Value, Index float64 }
	type boolValue struct {
		Value bool
		Index int
	}
	for _, c := range []struct {
		err  error
		want string
	}{
		{refusal[float32](op.And), "float32 has no and, which is for integers and bools"},
		{refusal[datatype.Float16](op.LogicalOr), "float16 has no lor, which is for integers and bools"},
		{refusal[complex64](op.Xor), "for integers and bools"},
		{refusal[[2]digits](op.Or), "use op.Func"},
		{refusal[digits](op.Sum), "op_test.digits has no sum, as it is not a number: use op.Func"},
		{refusal[digits](op.PreMulSum(1)), "use op.Func"},
		{refusal[bool](op.Max), "use op.And, op.Or or op.Xor"},
		{refusal[float64](op.MinLoc), "use op.Loc"},
		{refusal[[2]int](op.MinLoc), "use op.Loc"},
		{refusal[three](op.MaxLoc), "use op.Loc"},
		{refusal[floatIndex](op.MaxLoc), "use op.Loc"},
		{refusal[boolValue](op.MaxLoc), "use op.Loc"},
		{refusal[op.Loc[complex64]](op.MaxLoc), "a real number"},
		{refusal[float32](op.PreMulSum(0.5)), "is float64, but the elements are float32"},
		{refusal[int](op.PreMulSumAt[int](nil)), "nil pointer"},
		{refusal[int](op.Func[int](nil)), "nil function"},
		{refusal[int](op.SliceFunc[int](nil)), "nil function"},
		{refusal[[3]int](op.Func(concatenate)), "combines op_test.digits, but the elements are [3]int"},
		{refusal[int](op.Func(func(a, _ *int) *int { return a })), "holds a pointer"},
		{refusal[int](op.Func(func(a, _ struct{}) struct{} { return a })), "takes no memory"},
		{refusal[string](op.Sum), "holds a pointer"},
		{refusal[digits](op.Op{}), "no reduction given"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}
