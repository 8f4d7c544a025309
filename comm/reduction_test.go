package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport/inproc"
)

func TestLogicalAndBitwiseReductions(t *testing.T) {
	assert.Equal(t, 0, reduceAll(t, op.LogicalXor, 2, 4))
	assert.Equal(t, 1, reduceAll(t, op.LogicalAnd, 2, 4))
	assert.Equal(t, 1, reduceAll(t, op.LogicalOr, 0, 256, 0))
	assert.Equal(t, 1, reduceAll(t, op.LogicalAnd, -7), "even over one rank")
	assert.Equal(t, 0b0100, reduceAll(t, op.And, 0b1100, 0b0110, 0b0101))
	assert.Equal(t, 0b1111, reduceAll(t, op.Or, 0b1100, 0b0110, 0b0101))
	assert.Equal(t, 0b1010, reduceAll(t, op.Xor, 0b1100, 0b0110))
}

func TestMinLocAndMaxLocKeepTheSmallerIndex(t *testing.T) {
	type loc = op.Loc[float32]
	own := []loc{{Value: 5, Index: 9}, {Value: 3, Index: 7}, {Value: 3, Index: 2}, {Value: 5, Index: 4}}
	ctx, comms := local(t, 4)
	for _, algorithm := range algo.For("allreduce") {
		for o, want := range map[op.Op]loc{op.MinLoc: own[2], op.MaxLoc: own[3]} {
			got := make([]loc, 4)
			runTogether(ctx, t, comms, func(rank int) comm.Call {
				return comm.AllReduce(got[rank:][:1], own[rank:][:1], o).Using(algorithm)
			})
			assert.Equal(t, []loc{want, want, want, want}, got, algorithm)
		}
	}
}

func TestPreMulSumCopiesItsScalarOrReadsItAtEachRun(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		scalar, src := []float32{2, 3}[c.Rank()], []float32{10, 100}[c.Rank():][:1]
		got := make([]float32, 2)
		prepared, err := c.Prepare(comm.AllReduce(got[:1], src, op.PreMulSum(scalar)), comm.AllReduce(got[1:], src, op.PreMulSumAt(&scalar)))
		for _, want := range [][]float32{{320, 320}, {320, 640}} {
			err = errors.Join(err, prepared.Do(ctx))
			assert.Equal(t, want, got)
			scalar *= 2
		}
		return err
	})
	assert.Equal(t, 21, reduceAll(t, op.PreMulSum(3), 7), "even over one rank")
}

func TestWideRoundsOnce(t *testing.T) {
	big, one := datatype.NewFloat16(2048), datatype.NewFloat16(1)
	assert.Equal(t, big, reduceAll(t, op.Sum.Reproducible(), one, big, one), "each addition rounds the 1 away")
	assert.Equal(t, datatype.NewFloat16(2050), reduceAll(t, op.Sum.Wide(), one, big, one))
	assert.Equal(t, datatype.NewFloat16(2050), reduceAll(t, op.PreMulSum(one).Wide(), one, big, one))
	bigB, oneB := datatype.NewBFloat16(256), datatype.NewBFloat16(1)
	assert.Equal(t, datatype.NewBFloat16(258), reduceAll(t, op.Sum.Wide(), oneB, bigB, oneB))
}

// concatenation joins decimal numbers that have no zeros.
var concatenation = op.Func(func(a, b int) int {
	for rest := b; rest > 0; rest /= 10 {
		a *= 10
	}
	return a + b
})

func TestAFunctionIsAppliedInRankOrder(t *testing.T) {
	ctx, comms := local(t, 4)
	digits := []int{1, 2, 3, 4}
	expect := func(collective string, want []int, call func(dst, src []int) comm.Call) {
		for _, algorithm := range append(algo.For(collective), algo.Auto) {
			got := []int{-1, -1, -1, -1}
			err := errors.Join(onAll(ctx, comms, func(rank int) comm.Call { return call(got[rank:][:1], digits[rank:][:1]).Using(algorithm) })...)
			if err == nil {
				assert.Equal(t, want, got, "%s using %s", collective, algorithm)
			} else {
				requireError(t, err, comm.ErrInvalid, comm.NoRank, "does not keep rank order", "choose from")
				assert.NotContains(t, append(keepingOrder(collective, false), algo.Auto), algorithm)
			}
		}
	}
	all := []int{1234, 1234, 1234, 1234}
	expect("allreduce", all, func(dst, src []int) comm.Call { return comm.AllReduce(dst, src, concatenation) })
	expect("reducescatter", all, func(dst, src []int) comm.Call { return comm.ReduceScatter(dst, slices.Repeat(src, 4), concatenation) })
	expect("reducescatterv", all, func(dst, src []int) comm.Call {
		return comm.ReduceScatterV(dst, [][]int{src, src, src, src}, concatenation)
	})
	expect("scan", []int{1, 12, 123, 1234}, func(dst, src []int) comm.Call { return comm.Scan(dst, src, concatenation) })
	expect("exscan", []int{-1, 1, 12, 123}, func(dst, src []int) comm.Call { return comm.ExScan(dst, src, concatenation) })
	for root := range 4 {
		want := []int{-1, -1, -1, -1}
		want[root] = 1234
		expect("reduce", want, func(dst, src []int) comm.Call { return comm.Reduce(dst, src, concatenation, root) })
	}
}

// reduceArrays reduces elements that are arrays of affines, whose length is not known here, over links that split them.
func reduceArrays[T comparable](t *testing.T, count int, affines func(*T) []affine) {
	const ranks = 3
	o := op.SliceFunc(func(dst, a, b []T) {
		for i := range dst {
			first, second, result := affines(&a[i]), affines(&b[i]), affines(&dst[i])
			for j := range result {
				result[j] = first[j].then(second[j])
			}
		}
	})
	src, prefixes := rowsOf[T](ranks, ranks*count), rowsOf[T](ranks, ranks*count)
	for rank := range ranks {
		for i := range src[rank] {
			own := affines(&src[rank][i])
			for j := range own {
				own[j] = affineOf(scrambled(uint64(rank)<<40 + uint64(i)<<24 + uint64(j)))
			}
		}
		copy(prefixes[rank], src[rank])
		if rank > 0 {
			require.NoError(t, op.Apply(prefixes[rank], prefixes[rank-1], src[rank], o))
		}
	}
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		rank, got := c.Rank(), rowsOf[T](3, ranks*count)
		err := c.Do(ctx, comm.AllReduce(got[0], src[rank], o), comm.Scan(got[1], src[rank], o), comm.ReduceScatter(got[2][:count], src[rank], o))
		assert.True(t, slices.Equal(got[0], prefixes[ranks-1]), "allreduce")
		assert.True(t, slices.Equal(got[1], prefixes[rank]), "scan")
		assert.True(t, slices.Equal(got[2][:count], prefixes[ranks-1][rank*count:][:count]), "reducescatter")
		return err
	}, comm.WithTransports(linktest.Choppy(inproc.New(), 1, 0)))
}

func TestFunctionsOnOddAndHugeElements(t *testing.T) {
	type aligned struct {
		_   int64
		All [5]affine
	}
	reduceArrays(t, 10_001, func(x *[7]affine) []affine { return x[:] })
	reduceArrays(t, 10_001, func(x *aligned) []affine { return x.All[:] })
	reduceArrays(t, 2, func(x *[30_001]affine) []affine { return x[:] })
	if !testing.Short() {
		reduceArrays(t, 1, func(x *[750_001]affine) []affine { return x[:] }) // longer than a fragment and a frame
	}
}

func TestAFunctionThatPanicsFailsOnlyItsCommunicator(t *testing.T) {
	o := op.Func(func(_, _ int) int { panic("out of cheese") })
	for name, call := range map[string]func(buf []int, images *comm.Images) comm.Call{
		"allreduce": func(buf []int, _ *comm.Images) comm.Call { return comm.AllReduce(buf, buf, o) },
		"cyclic":    func(buf []int, _ *comm.Images) comm.Call { return comm.Scan(buf, buf, o).Cyclic(1, 0) },
		"images": func(buf []int, images *comm.Images) comm.Call {
			return images.Merge(comm.AllReduce(buf[:1], buf[:1], o), comm.AllReduce(buf[1:2], buf[1:2], o))
		},
	} {
		for _, onWorld := range []bool{false, true} {
			commtest.Run(t, 3, func(ctx context.Context, world *comm.Comm) (err error) {
				c := world
				if !onWorld {
					c, err = world.Dup(ctx)
				}
				images, imagesErr := c.Images(ctx, 2)
				if err = errors.Join(err, imagesErr); err == nil { // a faster rank may have failed c already
					err = c.Do(ctx, call(make([]int, 1000), images), comm.Barrier())
				}
				if !errors.Is(err, comm.ErrAborted) {
					return fmt.Errorf("%s was not aborted: %w", name, err)
				}
				assert.Regexp(t, `panicked on rank \d, at .*reduction_test.go:\d+: out of cheese`, fmt.Sprint(err), name)
				if onWorld {
					return nil
				}
				return world.Do(ctx, comm.Barrier())
			})
		}
	}
}

// illConditioned returns rows whose sums depend on the order of addition.
func illConditioned(rows, length int) [][]float32 {
	data, random := rowsOf[float32](rows, length), rand.New(rand.NewPCG(3, 4))
	for _, row := range data {
		for i := range row {
			row[i] = float32(math.Ldexp(random.NormFloat64(), random.IntN(20)))
		}
	}
	return data
}

func TestReproducibleGivesOneResult(t *testing.T) {
	const ranks, longest = 6, 6 * 8000
	src, o := illConditioned(ranks, longest), op.Sum.Reproducible()
	var total, scanned [][]float32
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		ctx, comms := local(t, ranks, transport)
		results := func(length int, call func(dst []float32, rank int) comm.Call) [][]float32 {
			dst := rowsOf[float32](ranks, length)
			runTogether(ctx, t, comms, func(rank int) comm.Call { return call(dst[rank], rank) })
			return dst
		}
		if total == nil {
			total = results(longest, func(dst []float32, rank int) comm.Call { return comm.AllReduce(dst, src[rank], o) })
			scanned = results(longest, func(dst []float32, rank int) comm.Call { return comm.Scan(dst, src[rank], o) })
			plain := results(longest, func(dst []float32, rank int) comm.Call {
				return comm.AllReduce(dst, src[rank], op.Sum).Using(algo.Ring)
			})
			require.False(t, slices.Equal(total[0], plain[0]), "the data must tell orders apart")
		}
		for _, n := range []int{ranks, ranks * 101, longest} {
			want, block := total[0][:n], n/ranks
			for _, a := range append(keepingOrder("allreduce", true), algo.Auto, algo.Doubling.UpTo(100)) {
				for _, got := range results(n, func(dst []float32, rank int) comm.Call { return comm.AllReduce(dst, src[rank][:n], o).Using(a) }) {
					assert.True(t, slices.Equal(want, got), "allreduce of %d using %s", n, a)
				}
			}
			for _, a := range append(keepingOrder("reduce", true), algo.Auto) {
				for root := range ranks {
					got := results(n, func(dst []float32, rank int) comm.Call { return comm.Reduce(dst, src[rank][:n], o, root).Using(a) })
					assert.True(t, slices.Equal(want, got[root]), "reduce of %d to %d using %s", n, root, a)
				}
			}
			for _, a := range append(keepingOrder("reducescatter", true), algo.Auto) {
				got := results(block, func(dst []float32, rank int) comm.Call { return comm.ReduceScatter(dst, src[rank][:n], o).Using(a) })
				assert.True(t, slices.Equal(want, slices.Concat(got...)), "reducescatter of %d using %s", n, a)
			}
			got := results(block, func(dst []float32, rank int) comm.Call {
				return comm.ReduceScatterV(dst, slices.Collect(slices.Chunk(src[rank][:n], block)), o)
			})
			assert.True(t, slices.Equal(want, slices.Concat(got...)), "reducescatterv of %d", n)
			got = results(n, func(dst []float32, rank int) comm.Call { return comm.ExScan(dst, src[rank][:n], o) })
			for rank := 1; rank < ranks; rank++ {
				assert.True(t, slices.Equal(scanned[rank-1][:n], got[rank]), "exscan of %d on rank %d", n, rank)
			}
		}
	})
}

func TestMistakesWithReductions(t *testing.T) {
	ctx, comms := local(t, 2)
	f, flags, maps := make([]float32, 2), make([]bool, 2), make([]affine, 2)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"float32 has no and, which is for integers":      comm.AllReduce(f, f, op.And),
		"float32 has no lor":                             comm.Scan(f, f, op.LogicalOr),
		"bool has no sum: use op.And":                    comm.AllReduce(flags, flags, op.Sum),
		"use op.Func":                                    comm.Reduce(maps, maps, op.Max, 0),
		"minloc":                                         comm.AllReduce(f, f, op.MinLoc),
		"is float64, but the elements are float32":       comm.AllReduce(f, f, op.PreMulSum(0.5)),
		"nil pointer":                                    comm.AllReduce(f, f, op.PreMulSumAt[float32](nil)),
		"nil function":                                   comm.AllReduce(f, f, op.Func[float32](nil)),
		"pass a function of their type":                  comm.AllReduce(f, f, concatenation),
		"ring does not keep the fixed order":             comm.AllReduce(f, f, op.Sum.Reproducible()).Using(algo.Ring),
		"only algorithm doubling can do this scan, so r": comm.Scan(f, f, op.Sum.Reproducible()).Using(algo.Doubling.UpTo(4)),
	})
}

func TestReproducibleDoesNotDependOnPlacement(t *testing.T) {
	const ranks, length = 6, 12_000 // where the table's choice depends on whether all ranks share memory
	src := illConditioned(ranks, length)
	total := func(hosts ...int32) []float32 {
		ctx, comms := local(t, ranks)
		comm.PretendHosts(comms[0], hosts...)
		comms, dst := dupAll(ctx, t, comms), rowsOf[float32](ranks, length)
		runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.AllReduce(dst[rank], src[rank], op.Sum.Reproducible()) })
		return dst[0]
	}
	together := total(0, 0, 0, 0, 0, 0)
	assert.True(t, slices.Equal(together, total(0, 1, 0, 1, 0, 1)))
	assert.True(t, slices.Equal(together, total(0, 0, 0, 0, 4, 5)))
}
