package plan

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

func planner(rank, size int) *Planner {
	return &Planner{Config: Config{Group: &call.Group{Rank: rank, Size: size}, Host: func(int) int32 { return 0 }, Shared: true, Overlaps: new(call.Overlaps)}}
}

func allReduce[T any](dst, src []T, o kernel.Op) *call.Call {
	return &call.Call{Collective: sched.AllReduce, Op: o, Elem: element.Of[T](), Dst: element.Bytes(dst), Src: element.Bytes(src)}
}

func mustPlan(t *testing.T, pl *Planner, c *call.Call) *Plan {
	p, err := pl.Plan(c)
	require.NoError(t, err)
	return p
}

func TestFingerprintsDifferExactlyWhenTheRanksDisagree(t *testing.T) {
	floats, ints := make([]float32, 9), make([]int32, 8)
	want := mustPlan(t, planner(0, 3), allReduce(floats[:8], floats[:8], kernel.Sum)).Fingerprint
	assert.Equal(t, want, mustPlan(t, planner(2, 3), allReduce(floats[:8], make([]float32, 8), kernel.Sum)).Fingerprint, "only one is in place")
	for _, other := range []*call.Call{allReduce(floats, floats, kernel.Sum), allReduce(ints, ints, kernel.Sum), allReduce(floats[:8], floats[:8], kernel.Max)} {
		assert.NotEqual(t, want, mustPlan(t, planner(1, 3), other).Fingerprint)
	}
}

func TestPlansAreKeptUntilTheTableChanges(t *testing.T) {
	pl, a, b := planner(0, 2), make([]int32, 4), make([]int32, 4)
	c := allReduce(a, a, kernel.Sum)
	require.Nil(t, pl.Recent(c))
	p := mustPlan(t, pl, c)
	assert.Same(t, p, pl.Recent(c))
	assert.Nil(t, pl.Recent(allReduce(a, a[:3], kernel.Sum)), "which is invalid")
	assert.Same(t, p, mustPlan(t, pl, allReduce(b, b, kernel.Sum)))
	pl.SetTable(nil)
	assert.NotSame(t, p, mustPlan(t, pl, c))
}

func TestFragmentsCoverALongCallInBoundedMemory(t *testing.T) {
	for _, o := range []kernel.Op{kernel.Sum, kernel.Avg} { // the second widens
		pl, src := planner(0, 1), make([]int8, 3<<20+5)
		for i := range src {
			src[i] = int8(i % 101)
		}
		dst := make([]int8, len(src))
		c := allReduce(dst, src, o)
		p := mustPlan(t, pl, c)
		require.Nil(t, p.Direct)
		var f Fragment
		for number := 0; number == 0 || !f.IsLast(); number++ {
			for _, step := range f.Start(p, c, &p.Reduction, pl.Group, number).Steps {
				copy(f.At(step.Dst), f.At(step.Src))
			}
			f.Finish()
		}
		assert.True(t, slices.Equal(src, dst))
		assert.LessOrEqual(t, f.Release(), 2*minFragment)
	}
}

func TestOnlyExactReductionsAreGroupedByCache(t *testing.T) {
	sameOnOtherCores := func(c *call.Call) bool {
		one, several := planner(0, 20), planner(0, 20)
		several.Cache = func(rank int) int32 { return int32(rank / 6) }
		return assert.ObjectsAreEqual(mustPlan(t, one, c).Direct, mustPlan(t, several, c).Direct)
	}
	assert.True(t, sameOnOtherCores(allReduce([]float64{0}, []float64{1}, kernel.Sum)))
	assert.False(t, sameOnOtherCores(allReduce([]int64{0}, []int64{1}, kernel.Sum)))
}
