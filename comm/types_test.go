package comm_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
)

// Numbers as other libraries declare them.
type (
	brain    uint16
	binary16 uint16
	float8   uint8
	fixed    int32
)

func brainOf(f float32) brain { return brain(datatype.NewBFloat16(f).Bits()) }

func (b brain) Float32() float32     { return math.Float32frombits(uint32(b) << 16) }
func (h *binary16) Float32() float32 { return datatype.Float16FromBits(uint16(*h)).Float32() }
func (f float8) Float32() float32    { return datatype.Float16FromBits(uint16(f) << 8).Float32() }
func (f fixed) Float64() float64     { return float64(f) / 65536 }

// reduceEverywhere returns each rank's results of every kind of reduction. n consecutive numbers make one T.
func reduceEverywhere[T, N any](t *testing.T, o op.Op, number func(int) N, group func([]N) T, n int) [][][]T {
	const ranks, length = 3, 6
	results := make([][][]T, ranks)
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		me := c.Rank()
		var src []T
		for i := 0; i < length*3; i += n {
			var numbers []N
			for j := range n {
				numbers = append(numbers, number((i+j+2*me)%5-1))
			}
			src = append(src, group(numbers))
		}
		result := func(n int) []T {
			results[me] = append(results[me], make([]T, n))
			return results[me][len(results[me])-1]
		}
		images, err := c.Images(ctx, 2)
		all, block := layout.Contiguous(len(src), layout.Of[T]()), len(src)/ranks
		parts := slices.Collect(slices.Chunk(src, block))
		calls := []comm.Call{
			comm.AllReduce(result(len(src)), src, o), comm.Reduce(result(len(src)), src, o, 1),
			comm.ReduceScatter(result(block), src, o), comm.ReduceScatterV(result(block), parts, o),
			comm.SparseReduceScatter(result(block), nil, []int{0, 1, 2}, parts, o),
			comm.AllReduce(result(len(src)), src, o).From(all).Into(all),
			images.Merge(comm.AllReduce(result(len(src)), src, o), comm.AllReduce(result(len(src)), src, o)),
		}
		if o != op.Avg {
			calls = append(calls, comm.Scan(result(len(src)), src, o), comm.ExScan(result(len(src)), src, o))
		}
		err = errors.Join(err, c.Do(ctx, calls...), op.Apply(result(len(src)), src, src, o))
		if o == op.Sum || o == op.Max || o == op.LogicalXor {
			w, made := comm.NewWindow(ctx, c, result(len(src)))
			err = errors.Join(err, made, w.Accumulate(src, o, 0, 0), w.Fence(ctx))
		}
		return err
	})
	return results
}

// requireSameReductions checks that T, of n numbers, is reduced everywhere as the plain number P is.
func requireSameReductions[T, N, P any](t *testing.T, o op.Op, plain func(int) P, to func(P) N, group func([]N) T, n int) {
	want := reduceEverywhere(t, o, plain, first, 1)
	for rank, results := range reduceEverywhere(t, o, func(i int) N { return to(plain(i)) }, group, n) {
		for i, got := range results {
			var numbers []N
			for _, p := range want[rank][i] {
				numbers = append(numbers, to(p))
			}
			for j, chunk := range slices.Collect(slices.Chunk(numbers, n)) {
				require.Equal(t, group(chunk), got[j], "%v, result %d on rank %d", o, i, rank)
			}
		}
	}
}

func first[T any](s []T) T { return s[0] }

func itself[T any](x T) T { return x }

func triple[T any](s []T) [3]T { return [3]T(s) }

func TestFloatsOfOtherLibrariesAreReducedAsFloats(t *testing.T) {
	bfloat := func(i int) datatype.BFloat16 { return datatype.NewBFloat16(float32(i) / 3) }
	toBrain := func(x datatype.BFloat16) brain { return brain(x.Bits()) }
	for _, o := range append(op.Arithmetic(), op.Sum.Wide(), op.PreMulSum(brainOf(0.3)).Wide()) {
		requireSameReductions(t, o, bfloat, toBrain, first, 1)
		requireSameReductions(t, o, bfloat, toBrain, triple, 3)
	}
	requireSameReductions(t, op.Sum, func(i int) datatype.Float16 { return datatype.NewFloat16(float32(i)) },
		func(x datatype.Float16) binary16 { return binary16(x.Bits()) }, first, 1)
	requireSameReductions(t, op.Sum, func(i int) int32 { return int32(i) << 28 }, func(x int32) fixed { return fixed(x) }, first, 1)

	least := []op.Loc[brain]{{Value: brainOf(1)}}
	require.NoError(t, op.Apply(least, least, []op.Loc[brain]{{Value: brainOf(-2), Index: 1}}, op.MinLoc))
	assert.Equal(t, 1, least[0].Index)
	assert.Equal(t, []datatype.Type{datatype.BHalf, datatype.Half, 0, datatype.Int32},
		[]datatype.Type{datatype.Of[brain](), datatype.Of[binary16](), datatype.Of[float8](), datatype.Of[fixed]()})
}

func TestFloatsOfOtherLibrariesMatchTheirFormat(t *testing.T) {
	ctx, comms := local(t, 1)
	c, src := comms[0], []struct{ X [2]brain }{{[2]brain{brainOf(1), brainOf(2)}}}
	got := make([]datatype.BFloat16, 2)
	require.NoError(t, c.Do(ctx, comm.Send(src, 0, 0), comm.Recv(got, 0, 0)))
	assert.Equal(t, datatype.NewBFloat16(2), got[1])
	requireError(t, c.Do(ctx, comm.Send(src, 0, 0), comm.Recv(make([]binary16, 2), 0, 0)), comm.ErrMismatch, 0, "sent bfloat16")
	requireError(t, c.Do(ctx, comm.Send(src, 0, 0), comm.Recv(make([]uint16, 2), 0, 0)), comm.ErrMismatch, 0)
}

func TestAFloatOfUnknownFormatIsMovedButNotReduced(t *testing.T) {
	ctx, comms := local(t, 2)
	bufs := [][]float8{{60}, {0}}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Broadcast(bufs[rank], 0) })
	assert.Equal(t, bufs[0], bufs[1])
	runTogether(ctx, t, comms, func(rank int) comm.Call {
		return comm.AllReduce(bufs[rank], bufs[rank], op.Func(func(a, _ float8) float8 { return a }))
	})
	pairs, located := make([][2]float8, 1), make([]op.Loc[float8], 1)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"float8 has no sum, as it converts itself to a float of an unknown format": comm.AllReduce(bufs[0], bufs[0], op.Sum),
		"float8 has no max":       comm.AllReduce(pairs, pairs, op.Max),
		"float8 has no premulsum": comm.AllReduce(bufs[0], bufs[0], op.PreMulSum[float8](60)),
		"has no minloc":           comm.AllReduce(located, located, op.MinLoc),
	})
	requireError(t, comms[0].Do(ctx, comm.Send(make([]float8, 4), 0, 0), comm.Recv([]float32{0}, 0, 0)), comm.ErrMismatch, 0)
}

func TestArraysAreReducedElementByElement(t *testing.T) {
	for _, o := range append(op.Arithmetic(), op.PreMulSum(0.5), op.Sum.Reproducible()) {
		requireSameReductions(t, o, func(i int) float64 { return float64(i) }, itself, triple, 3)
	}
	nested := func(s []int16) [2][3]int16 { return [2][3]int16{triple(s[:3]), triple(s[3:])} }
	for _, o := range []op.Op{op.Avg, op.Xor, op.LogicalXor} {
		requireSameReductions(t, o, func(i int) int16 { return int16(i * 9000) }, itself, nested, 6)
	}
	requireSameReductions(t, op.LogicalXor, func(i int) bool { return i > 0 }, itself, triple, 3)
	requireSameReductions(t, op.MaxLoc, func(i int) op.Loc[int8] { return op.Loc[int8]{Value: int8(i), Index: i} }, itself, triple, 3)
}

func TestABlockCyclicArrayOfArrays(t *testing.T) {
	ctx, comms := local(t, 2)
	src, totals, prefixes := [][][2]int{{{1, 10}, {3, 30}}, {{2, 20}}}, rowsOf[[2]int](2, 1), [][][2]int{{{}, {}}, {{}}}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.AllReduce(totals[rank], src[rank], op.Sum).Cyclic(1, 0) })
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Scan(prefixes[rank], src[rank], op.Sum).Cyclic(1, 0) })
	assert.Equal(t, [][][2]int{{{6, 60}}, {{6, 60}}}, totals)
	assert.Equal(t, [][][2]int{{{1, 10}, {6, 60}}, {{3, 30}}}, prefixes)
}

func TestArraysMeetFlatSlicesInCollectives(t *testing.T) {
	const n = 100_001 // several fragments, and no even share
	ctx, comms := local(t, 3)
	forces, flat := slices.Repeat([][3]float64{{1, 2, 3}}, n), rowsOf[float64](3, 3*n)
	for _, call := range []func(buf any) comm.Call{
		func(buf any) comm.Call { return comm.Broadcast(buf, 0) },
		func(buf any) comm.Call { return comm.AllReduce(buf, buf, op.Sum) },
	} {
		runTogether(ctx, t, comms, func(rank int) comm.Call { return call([]any{forces, flat[1], flat[2]}[rank]) })
	}
	assert.True(t, slices.Equal(slices.Repeat([][3]float64{{3, 6, 9}}, n), forces))
	assert.True(t, slices.Equal(slices.Repeat([]float64{3, 6, 9}, n), flat[2]))
}

func TestFunctionsAndWindowsNeedElementsOfOneLength(t *testing.T) {
	ctx, comms := local(t, 2)
	pairs, triples := make([][2]int, 3), make([][3]int, 2)
	requireDisagreement(ctx, t, comms, func(rank int) comm.Call {
		if rank == 0 {
			return comm.AllReduce(pairs, pairs, op.Func(func(a, _ [2]int) [2]int { return a }))
		}
		return comm.AllReduce(triples, triples, op.Func(func(a, _ [3]int) [3]int { return a }))
	})
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) (err error) {
		if c.Rank() == 0 {
			_, err = comm.NewWindow(ctx, c, pairs)
		} else {
			_, err = comm.NewWindow(ctx, c, triples)
		}
		assert.ErrorIs(t, err, comm.ErrMismatch)
		return nil
	})
}

func TestAMessageMustEndWhereAnElementDoes(t *testing.T) {
	ctx, comms := local(t, 1)
	ints, records := []int32{7, 7}, []record{{7, 7}}
	for _, receive := range []comm.Call{
		comm.Recv(ints, 0, 0), comm.Recv(any(ints), 0, 0), comm.Recv(ints, 0, 0).Into(layout.Contiguous(2, layout.Of[int32]())),
		comm.Recv(records, 0, 0), comm.Recv(records, 0, 0).Into(fields[record](1, "X", "N")),
	} {
		requireError(t, comms[0].Do(ctx, comm.Send(make([]byte, 5), 0, 0), receive), comm.ErrMismatch, 0, "no whole number")
	}
	requireError(t, comms[0].Do(ctx, comm.Send(ints, 0, 0), comm.Recv(make([][3]int32, 1), 0, 0)), comm.ErrMismatch, 0, "no whole number")
	assert.Equal(t, []int32{7, 7}, ints)
	assert.Equal(t, []record{{7, 7}}, records)
}
