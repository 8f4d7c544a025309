package comm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func TestCyclicReadsTheArrayAsUPCDoes(t *testing.T) {
	ctx, comms := local(t, 2)
	src, sums, prefixes := [][]int{{1, 2, 5, 6}, {3, 4}}, rowsOf[int](2, 1), [][]int{make([]int, 4), make([]int, 2)}
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.AllReduce(sums[rank], src[rank], op.Sum).Cyclic(2, 0) })
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Scan(prefixes[rank], src[rank], op.Sum).Cyclic(2, 0) })
	assert.Equal(t, [][]int{{21}, {21}}, sums)
	assert.Equal(t, [][]int{{1, 3, 15, 21}, {6, 10}}, prefixes)

	runTogether(ctx, t, comms, func(rank int) comm.Call {
		return comm.AllReduce(src[rank][:2], src[rank][:2], op.Sum).Cyclic(2, 1).Cyclic(0, rank)
	})
	assert.Equal(t, [][]int{{4, 6, 5, 6}, {4, 6}}, src, "block 0 is element by element")
}

func TestCyclicKeepsIndexOrderForAnyDistribution(t *testing.T) {
	const holders, untouched = 3, -1
	ctx, comms := local(t, holders)
	_, pair := local(t, 2)
	p := placeImages(ctx, t, pair, 1, 2)
	for _, block := range []int{1, 2, 3, math.MaxInt / 16} {
		for _, offset := range []int{0, 1, 2, 5, 7, math.MaxInt/16 - 2, math.MaxInt - 9} {
			for _, length := range []int{0, 1, 4, 9} {
				src, scanned, before, total := make([][]int, holders), make([][]int, holders), make([][]int, holders), untouched
				for i := range length {
					at := (offset + i) / block % holders
					src[at], before[at] = append(src[at], i+1), append(before[at], total)
					total = max(total, 0)*10 + i + 1
					scanned[at] = append(scanned[at], total)
				}
				expect := func(want [][]int, call func(dst, src []int) comm.Call) {
					for _, ranks := range [][]*comm.Comm{comms, pair} {
						dst := make([][]int, holders)
						each := func(i int) comm.Call {
							dst[i] = slices.Repeat([]int{untouched}, len(want[i]))
							return call(dst[i], src[i]).Cyclic(block, offset)
						}
						if len(ranks) < holders {
							each = p.merged(each)
						}
						runTogether(ctx, t, ranks, each)
						assert.True(t, slices.EqualFunc(want, dst, slices.Equal), "block %d, offset %d: %v, not %v", block, offset, dst, want)
					}
				}
				expect([][]int{{total}, {total}, {total}}, func(dst, src []int) comm.Call { return comm.AllReduce(dst, src, concatenation) })
				expect([][]int{{untouched}, nil, {total}}, func(dst, src []int) comm.Call { return comm.Reduce(dst, src, concatenation, 2) })
				expect(scanned, func(dst, src []int) comm.Call { return comm.Scan(dst, src, concatenation) })
				expect(before, func(dst, src []int) comm.Call { return comm.ExScan(dst, src, concatenation) })
			}
		}
	}
}

func TestLengthsThatDoNotFitTheDistributionHarmNothing(t *testing.T) {
	ctx, comms := local(t, 2)
	dst := rowsOf[int](2, 3)
	for _, err := range onAll(ctx, comms, func(rank int) comm.Call { return comm.Scan(dst[rank], []int{1, 2, 3}, op.Sum).Cyclic(2, 0) }) {
		requireError(t, err, comm.ErrMismatch, comm.NoRank, "of 6 elements in blocks of 2, rank or image 0 should hold 4, and its src has 3")
	}
	assert.Equal(t, rowsOf[int](2, 3), dst)
	requireUsable(ctx, t, comms)
}

func TestMistakesWithCyclic(t *testing.T) {
	ctx, comms := local(t, 2)
	a, b := make([]int, 4), make([]int, 4)
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"only Reduce, AllReduce, Scan and ExScan": comm.ReduceScatter(a[:2], b, op.Sum).Cyclic(2, 0),
		"can be block-cyclic":                     comm.Send(a, 0, 0).Cyclic(2, 0),
		"remove Cyclic":                           new(comm.Inbox[int]).AllGather(a).Cyclic(2, 0),
		"Cyclic has block -1":                     comm.Scan(a, b, op.Sum).Cyclic(-1, 0),
		"give a block from 1 to":                  comm.Scan(a, b, op.Sum).Cyclic(math.MaxInt, 0),
		"and offset -1":                           comm.Scan(a, b, op.Sum).Cyclic(1, -1),
		"has no average":                          comm.AllReduce(a[:1], b, op.Avg).Cyclic(1, 0),
		"reduces to one, so give it 1":            comm.AllReduce(a, b, op.Sum).Cyclic(1, 0),
		"dst has 1 elements and src has 4":        comm.ExScan(a[:1], b, op.Sum).Cyclic(1, 0),
		"root 2 is out of range":                  comm.Reduce(a[:1], b, op.Sum, 2).Cyclic(1, 0),
		"no reduction given":                      comm.Scan(a, b, op.Op{}).Cyclic(1, 0),
		"algorithm bruck has no scan":             comm.Scan(a, b, op.Sum).Cyclic(1, 0).Using(algo.Bruck),
	})
}
