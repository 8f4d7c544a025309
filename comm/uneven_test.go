package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/reference"
)

func TestCut(t *testing.T) {
	buf := countingFrom(0, 6)
	parts, err := comm.Cut(buf, 2, 0, 3)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{0, 1}, {}, {2, 3, 4}}, parts)
	assert.Same(t, &buf[2], &parts[2][0])
	assert.Equal(t, 2, cap(parts[0]), "appending to a part must not overwrite the next")

	_, err = comm.Cut(buf, 4, 3)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "count 1 is 3, and 2 of buf's 6 elements are left")
	_, err = comm.Cut(buf, -1)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "count 0 is -1")
}

func TestMistakesWithBlocksAndParts(t *testing.T) {
	ctx, comms := local(t, 3)
	a, b := make([]int, 12), make([]int, 12)
	cut := func(buf []int) [][]int { return [][]int{buf[:2], buf[2:4], buf[4:6]} }
	var in comm.Inbox[int]
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"root 3 is out of range":                                 comm.Gather(a, b[:4], 3),
		"root -1 is out of range":                                comm.ScatterV(a[:2], cut(b), -1),
		"root 4 is out of range":                                 in.Scatter(cut(b), 4),
		"root 5 is out of range":                                 in.Broadcast(b, 5),
		"dst has 3 elements and src has 4":                       comm.ExScan(a[:3], b[:4], op.Sum),
		"pass the same slice as both":                            comm.Scan(a[1:5], a[:4], op.Sum),
		"a scan has no average":                                  comm.Scan(a, b, op.Avg),
		"dst has 2 parts; give it one for each of the 3 ranks":   comm.AllGatherV(cut(a)[:2], b[:2]),
		"src has 0 parts; give it one for each of the 3 ranks":   comm.ReduceScatterV(a[:2], nil, op.Sum),
		"src has 1 parts; give it one for each of the 3 ranks":   in.AllToAll(cut(b)[:1]),
		"has 2 elements in dst and 3 in src":                     comm.AllGatherV(cut(a), b[:3]),
		"a part of dst overlaps another":                         comm.AllGatherV([][]int{a[:2], a[4:6], a[1:3]}, b[:2]),
		"overlaps another, or src":                               comm.AllToAllV(cut(a), cut(a[1:])),
		"pass the very same slice":                               comm.ReduceScatterV(a[1:3], cut(a), op.Sum),
		"bruck has no allgather for uneven counts; choose from":  comm.AllGatherV(cut(a), b[:2]).Using(algo.Bruck),
		"bruck has no alltoall for uneven counts":                in.AllToAll(cut(b)).Using(algo.Bruck),
		"algorithm ring takes no radix":                          comm.Scan(a, b, op.Sum).Using(algo.Ring.Radix(3)),
		"radix must be at least 2":                               comm.Gather(a, b[:4], 0).Using(algo.KNomial.Radix(1)),
		"segment must be at least 1":                             comm.Scan(a, b, op.Sum).Using(algo.Ring.Segment(0)),
		"the Inbox is nil":                                       (*comm.Inbox[int])(nil).AllGather(a),
		"string cannot be sent":                                  new(comm.Inbox[string]).AllGather([]string{"x"}),
		"struct {} takes no memory, so there is nothing to send": comm.AllGatherV(nil, []struct{}{{}}),
	})
	assert.Zero(t, in)
}

func TestAMistakeAtTheRootDoesNotHangTheOthers(t *testing.T) {
	a, b := make([]int, 12), make([]int, 12)
	for want, call := range map[string]func() comm.Call{
		"src has 12 elements; it needs 6": func() comm.Call { return comm.Scatter(make([]int, 2), b, 1) },
		"src has 2 parts":                 func() comm.Call { return comm.ScatterV(make([]int, 2), [][]int{a, b}, 1) },
		"src has 1 parts":                 func() comm.Call { return new(comm.Inbox[int]).Scatter([][]int{a}, 1) },
	} {
		ctx, comms := local(t, 3)
		errs := onAll(ctx, comms, func(int) comm.Call { return call() })
		requireError(t, errs[1], comm.ErrInvalid, comm.NoRank, want)
		requireError(t, errs[0], comm.ErrAborted, 1, want)
		requireError(t, errs[2], comm.ErrAborted, 1, want)
	}
}

func TestRanksThatDisagreeAboutCounts(t *testing.T) {
	const ranks, odd = 3, 1
	for _, collective := range []string{"gather", "scatter", "scan", "exscan", "gatherv", "scatterv", "allgatherv", "reducescatterv", "alltoallv"} {
		for _, algorithm := range algo.For(collective) {
			for _, counts := range [][2]int{{6, 0}, {0, 6}, {6, 100_000}} {
				runInVirtualTime(t, fmt.Sprint(collective, algorithm, counts), func(t *testing.T) {
					ctx, comms := local(t, ranks)
					checks := make([]func() error, ranks)
					errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call {
						k := reference.Case{Collective: collective, Algorithm: algorithm, Count: counts[0], Op: op.Sum, Salt: 2}
						if rank == odd {
							k.Count = counts[1]
						}
						calls, check := k.Calls(comms[rank])
						checks[rank] = check
						return calls[0]
					})
					for rank, err := range errs {
						if err == nil {
							assert.NoError(t, checks[rank](), "rank %d got no error", rank)
						}
					}
				})
			}
		}
	}
}

func TestAPartOfTheWrongLengthIsNamedAndNotWritten(t *testing.T) {
	ctx, comms := local(t, 2)
	dst := rowsOf[int](2, 2)
	errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call { return comm.GatherV(dst, countingFrom(1, 2+rank), 0) })
	requireError(t, errs[0], comm.ErrMismatch, 1, "rank 1 sends 3 elements to rank 0, which has a part of 2", "Inbox")
	assert.Equal(t, []int{0, 0}, dst[1])
}

func TestTheBufferThatARankLacksIsIgnored(t *testing.T) {
	ctx, comms := local(t, 3)
	own, junk, all := [][]int{{1}, {2}, {3}}, []int{7, 7}, make([]int, 3)
	on := func(rank int) []int { return [][]int{junk, all, nil}[rank] }
	inParts := func(rank int) [][]int { return [][][]int{{junk, junk}, {all[2:], all[1:2], all[:1]}, nil}[rank] }
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Gather(on(rank), own[rank], 1) })
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.ScatterV(own[rank], inParts(rank), 1) })
	assert.Equal(t, [][]int{{3}, {2}, {1}}, own)
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.GatherV(inParts(rank), []int{rank}, 1) })
	runTogether(ctx, t, comms, func(rank int) comm.Call { return comm.Scatter(own[rank], on(rank), 1) })
	assert.Equal(t, [][]int{{2}, {1}, {0}, {7, 7}}, append(own, junk))
}

func TestAPreparedInboxTakesChangingLengths(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		var all, root, message comm.Inbox[int]
		calls := func(src []int) []comm.Call {
			calls := []comm.Call{all.AllGather(src), root.Broadcast(src, 1)}
			if c.Rank() == 1 {
				return append(calls, comm.Send(src, 0, 0), comm.Send(src, 2, 0))
			}
			return append(calls, message.Recv(1, 0))
		}
		fixed := []int{0}
		prepared, err := c.Prepare(calls(fixed)...)
		for _, n := range []int{3, 0, 50_000, 1, 50_001, 2} {
			fixed[0] = -n
			if err != nil {
				break
			}
			sent := countingFrom(n, n)
			if c.Rank() == 1 {
				err = c.Do(ctx, calls(sent)...)
			} else {
				err = prepared.Do(ctx)
				assert.True(t, slices.Equal(sent, message.Data))
			}
			assert.True(t, slices.Equal(sent, root.Data))
			assert.True(t, slices.EqualFunc([][]int{fixed, sent, fixed}, all.Parts, slices.Equal))
		}
		return err
	})
}

func TestASourceMayLieInTheInbox(t *testing.T) {
	ctx, comms := local(t, 2)
	in := []comm.Inbox[int]{{Data: append(make([]int, 0, 100), 1)}, {Data: append(make([]int, 0, 100), 2, 3)}}
	expect := func(call func(in *comm.Inbox[int]) comm.Call, first, second [][]int) {
		t.Helper()
		for rank := range in {
			in[rank].Data = slices.Grow(in[rank].Data, 100) // so that it could be reused
		}
		runTogether(ctx, t, comms, func(rank int) comm.Call { return call(&in[rank]) })
		assert.Equal(t, [][][]int{first, second}, [][][]int{in[0].Parts, in[1].Parts})
	}
	expect(func(in *comm.Inbox[int]) comm.Call { return in.AllGather(in.Data) }, [][]int{{1}, {2, 3}}, [][]int{{1}, {2, 3}})
	expect(func(in *comm.Inbox[int]) comm.Call { return in.AllToAll([][]int{in.Data[:1], in.Data[1:]}) }, [][]int{{1}, {1}}, [][]int{{2, 3}, {2, 3}})
	expect(func(in *comm.Inbox[int]) comm.Call { return in.Gather(in.Data[1:], 1) }, [][]int{{1}, {1}}, [][]int{{1}, {3, 2, 3}})
	expect(func(in *comm.Inbox[int]) comm.Call { return in.Broadcast(in.Data[1:], 1) }, [][]int{{3, 2, 3}}, [][]int{{3, 2, 3}})
	expect(func(in *comm.Inbox[int]) comm.Call { return in.Scatter([][]int{in.Data[2:], in.Data[:2]}, 0) }, [][]int{{3}}, [][]int{{3, 2}})
}

func TestAnInboxReusesItsMemoryUnlessDataIsTaken(t *testing.T) {
	ctx, comms := local(t, 1)
	var in comm.Inbox[int]
	require.NoError(t, comms[0].Do(ctx, in.AllGather([]int{1, 2, 3})))
	first := &in.Data[0]
	require.NoError(t, comms[0].Do(ctx, in.AllGather([]int{4, 5})))
	assert.Same(t, first, &in.Data[0])

	for _, next := range [][]int{{6}, {}} {
		require.NoError(t, comms[0].Do(ctx, in.AllGather([]int{4, 5})))
		kept := in
		in.Data = nil
		require.NoError(t, comms[0].Do(ctx, in.AllGather(next)))
		assert.Equal(t, comm.Inbox[int]{Data: []int{4, 5}, Parts: [][]int{{4, 5}}, Sources: []int{0}}, kept)
	}
}

func TestCallsOfAGroupMayNotShareAnInbox(t *testing.T) {
	ctx, comms := local(t, 2)
	in := comm.Inbox[int]{Data: make([]int, 4)}
	for _, other := range []comm.Call{in.Broadcast(nil, 0), comm.AllReduce(make([]int, 2), in.Data[2:], op.Sum)} {
		requireRefused(ctx, t, comms, "overlap", func(int) []comm.Call { return []comm.Call{in.AllGather([]int{1}), other} })
	}
}

func TestTuningChangesNoResult(t *testing.T) {
	tuned := []algo.Algorithm{
		algo.KNomial.Radix(2), algo.KNomial.Radix(3), algo.KNomial.Radix(math.MaxInt), algo.Bruck.Radix(3), algo.Bruck.Radix(100),
		algo.Pipelined.Radix(4).Segment(1), algo.Pipelined.Segment(math.MaxInt), algo.DoubleBinary.Segment(10), algo.Ring.Segment(6),
		algo.Ring.UpTo(0), algo.Bruck.Radix(4).UpTo(8), algo.Doubling.UpTo(8), algo.Flat.UpTo(8),
	}
	commtest.Run(t, 5, func(ctx context.Context, c *comm.Comm) error {
		for turn, algorithm := range tuned {
			name, _, _ := strings.Cut(algorithm.String(), ",")
			for _, collective := range reference.Collectives() {
				if !slices.ContainsFunc(algo.For(collective), func(a algo.Algorithm) bool { return a.String() == name }) {
					continue
				}
				for _, count := range []int{2, 101} {
					k := reference.Case{Collective: collective, Algorithm: algorithm, Count: count, Op: op.Sum, Root: turn % 5, Salt: turn}
					for _, k := range k.Placements() {
						if err := k.Run(ctx, c, reference.Blocking); err != nil {
							return err
						}
					}
				}
			}
		}
		return nil
	})
}

func TestUnevenPartsAreAveragedInFragments(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) (err error) {
		for _, algorithm := range algo.For("reducescatterv") {
			for _, k := range (reference.Case{Collective: "reducescatterv", Algorithm: algorithm, Count: 150_001, Op: op.Avg}).Placements() {
				err = errors.Join(err, k.Run(ctx, c, reference.Prepared))
			}
		}
		return err
	})
}

func TestUpToMeetsTheTrueLengthOfTheLongestPart(t *testing.T) {
	_, comms := local(t, 1)
	prepare := func(limit int) error {
		part := make([]byte, 600)
		_, err := comms[0].Prepare(comm.ReduceScatterV(part, [][]byte{part}, op.Sum.Reproducible()).Using(algo.Folding.UpTo(limit)))
		return err
	}
	require.NoError(t, prepare(600))
	require.ErrorContains(t, prepare(599), "raise its upto to 600")
}
