package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

// withWindow runs test on each rank with a window over what fill gives it.
func withWindow[T any](t *testing.T, ranks int, fill func(rank int) []T,
	test func(ctx context.Context, c *comm.Comm, w *comm.Window[T], own []T) error, options ...comm.Option,
) {
	t.Helper()
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		own := fill(c.Rank())
		w, err := comm.NewWindow(ctx, c, own)
		if err != nil {
			return err
		}
		return test(ctx, c, w, own)
	}, options...)
}

// unless returns nil if err is of a kind and has a text, for ranks that check errors on their own goroutines.
func unless(err, kind error, text string) error {
	if errors.Is(err, kind) && strings.Contains(err.Error(), text) {
		return nil
	}
	return fmt.Errorf("want %w with %q, but got: %w", kind, text, err)
}

// A modelAccess is one access of a seeded program.
type modelAccess struct {
	op             op.Op
	fetches        bool
	target, offset int
	operand        []int64
}

func modelAccesses(seed uint64, epoch, origin int, lengths []int) (accesses []modelAccess) {
	random := rand.New(rand.NewPCG(seed, uint64(epoch*len(lengths)+origin)))
	ops := []op.Op{op.Replace, op.NoOp, op.Sum, op.Prod, op.Max, op.Xor, op.LogicalAnd}
	for range random.IntN(12) {
		a := modelAccess{op: ops[random.IntN(len(ops))], fetches: random.IntN(2) == 0, target: random.IntN(len(lengths))}
		a.offset = random.IntN(lengths[a.target] + 1)
		for range random.IntN(lengths[a.target] - a.offset + 1) {
			a.operand = append(a.operand, random.Int64N(9)-2)
		}
		accesses = append(accesses, a)
	}
	return accesses
}

func (a modelAccess) make(w *comm.Window[int64], fetched []int64) error {
	switch src := slices.Clone(a.operand); {
	case a.op == op.NoOp && a.fetches:
		return w.Get(fetched, a.target, a.offset)
	case a.fetches:
		copy(fetched, src)
		return w.GetAccumulate(fetched, fetched, a.op, a.target, a.offset)
	case a.op == op.Replace:
		defer clear(src)
		return w.Put(src, a.target, a.offset)
	default:
		defer clear(src)
		return w.Accumulate(src, a.op, a.target, a.offset)
	}
}

// apply does the access on the slices of all ranks, and returns what it found.
func (a modelAccess) apply(all [][]int64) (found []int64, err error) {
	target := all[a.target][a.offset:][:len(a.operand)]
	found = append([]int64{}, target...)
	if a.op == op.Replace {
		copy(target, a.operand)
	} else if a.op != op.NoOp {
		err = op.Apply(target, target, a.operand, a.op)
	}
	return found, err
}

func TestAccessesHappenOneAtATimeInRankOrder(t *testing.T) {
	eachSeed(t, long.Pick[uint64](9, 16), func(t *testing.T, seed uint64, ranks int, links transport.Transport) {
		lengths := []int{9, 0, 40_000, 1, 200, 30}[:ranks]
		fill := func(rank int) []int64 { return slices.Repeat([]int64{int64(rank)}, lengths[rank]) }
		withWindow(t, ranks, fill, func(ctx context.Context, c *comm.Comm, w *comm.Window[int64], own []int64) (err error) {
			var all [][]int64
			for rank := range ranks {
				all = append(all, fill(rank))
				assert.Equal(t, lengths[rank], w.Len(rank))
			}
			for epoch := 0; epoch < 6 && err == nil; epoch++ {
				var got, want [][]int64
				for origin := range ranks {
					for _, a := range modelAccesses(seed, epoch, origin, lengths) {
						found, fault := a.apply(all)
						err = errors.Join(err, fault)
						if origin == c.Rank() {
							fetched := make([]int64, len(found))
							err = errors.Join(err, a.make(w, fetched))
							if a.fetches {
								got, want = append(got, fetched), append(want, found)
							}
						}
					}
				}
				err = errors.Join(err, w.Fence(ctx))
				assert.True(t, slices.EqualFunc(want, got, slices.Equal), "what epoch %d fetched", epoch)
				assert.True(t, slices.Equal(all[c.Rank()], own), "the slice after epoch %d", epoch)
			}
			return err
		}, comm.WithTransports(linktest.Choppy(links, seed, 0)))
	})
}

func TestGoroutinesOfAllRanksDrawDifferentTickets(t *testing.T) {
	const ranks, each = 4, 50
	withWindow(t, ranks, func(int) []int { return []int{0} }, func(ctx context.Context, c *comm.Comm, w *comm.Window[int], _ []int) error {
		tickets, all := make([]int, each), make([]int, ranks*each)
		var drawing sync.WaitGroup
		for i := range tickets {
			drawing.Go(func() { assert.NoError(t, w.GetAccumulate(tickets[i:i+1], []int{1}, op.Sum, 0, 0)) })
		}
		err := w.Fence(ctx) // which takes those that have been drawn so far
		drawing.Wait()
		err = errors.Join(err, w.Fence(ctx), c.Do(ctx, comm.AllGather(all, tickets)))
		slices.Sort(all)
		assert.Len(t, slices.Compact(all), ranks*each)
		assert.Equal(t, ranks*each-1, slices.Max(all))
		return err
	})
}

func TestWindowsOfStructs(t *testing.T) {
	type cell = op.Loc[float64]
	fill := func(int) []cell { return []cell{{Value: 9}, {}} }
	withWindow(t, 3, fill, func(ctx context.Context, c *comm.Comm, w *comm.Window[cell], own []cell) error {
		mine := []cell{{Value: []float64{5, 2, 3}[c.Rank()], Index: c.Rank()}}
		err := errors.Join(w.Accumulate(mine, op.MinLoc, 0, 0), w.Accumulate(mine, op.Replace, 0, 1), w.Fence(ctx))
		if c.Rank() == 0 {
			assert.Equal(t, []cell{{Value: 2, Index: 1}, {Value: 3, Index: 2}}, own)
		}
		return err
	})
}

func TestARefusedAccessDisturbsNoOther(t *testing.T) {
	fill := func(rank int) []float32 { return make([]float32, 2+rank) }
	withWindow(t, 2, fill, func(ctx context.Context, c *comm.Comm, w *comm.Window[float32], own []float32) error {
		one, three := []float32{1}, []float32{1, 2, 3}
		err := errors.Join(w.Accumulate(one, op.Sum, 1, 2), w.Put(nil, 0, 2), w.Put(three, comm.NoRank, 5))
		for want, refusal := range map[string]error{
			"offset 0 and length 3 reach outside the window, whose length on rank 0 is 2": w.Put(three, 0, 0),
			"offset 3 and length 1 reach outside the window, whose length on rank 1 is 3": w.Get(one, 1, 3),
			"offset -1 and length 1":           w.Accumulate(one, op.Sum, 1, -1),
			"offset 4 and length 0":            w.Get(nil, 1, 4),
			"and length 3 reach outside":       w.GetAccumulate(three, nil, op.NoOp, 1, math.MaxInt),
			"there is no rank 2":               w.Put(one, 2, 0),
			"there is no rank -1":              w.Get(one, -1, 0),
			"dst has 1 elements and src has 3": w.GetAccumulate(one, three, op.Sum, 1, 0),
			"cannot apply avg":                 w.Accumulate(one, op.Avg, 1, 0),
			"cannot apply premulsum":           w.Accumulate(one, op.PreMulSum[float32](2), 1, 0),
			"cannot apply func":                w.Accumulate(one, op.Func(func(a, _ float32) float32 { return a }), 1, 0),
			"cannot apply xor to float32":      w.Accumulate(one, op.Xor, 1, 0),
			"cannot apply none":                w.Accumulate(one, op.Op{}, 1, 0),
			"the context is nil":               w.Fence(nil), //nolint:staticcheck // the mistake under test
		} {
			err = errors.Join(err, unless(refusal, comm.ErrInvalid, want))
		}
		assert.Equal(t, fill(c.Rank()), own, "nothing happens before the fence")
		err = errors.Join(err, w.Fence(ctx))
		assert.Equal(t, [][]float32{{0, 0}, {0, 0, 2}}[c.Rank()], own)
		return err
	})
}

func TestMistakesInMakingAWindow(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		none, err := comm.NewWindow(ctx, c, []string{""})
		wrong := unless(err, comm.ErrInvalid, "holds a pointer")
		for _, err := range []error{none.Put(nil, 0, 0), none.GetAccumulate(nil, []string{""}, op.Sum, 0, 0), none.Fence(ctx)} {
			wrong = errors.Join(wrong, unless(err, comm.ErrInvalid, "there is no window"))
		}
		assert.Zero(t, none.Len(0))
		if c.Rank() == 0 {
			_, err = comm.NewWindow(ctx, c, []int32{0})
		} else {
			_, err = comm.NewWindow(ctx, c, []float32{0})
		}
		return errors.Join(wrong, unless(err, comm.ErrMismatch, "float32"), c.Do(ctx, comm.Barrier()))
	})
}

func TestFencesOfDifferentWindowsDoNotMeet(t *testing.T) {
	fill := func(int) []int { return []int{0} }
	withWindow(t, 2, fill, func(ctx context.Context, c *comm.Comm, w *comm.Window[int], own []int) error {
		other, err := comm.NewWindow(ctx, c, own)
		if c.Rank() == 1 {
			w = other
		}
		err = errors.Join(err, w.Put([]int{1}, 1-c.Rank(), 0), unless(w.Fence(ctx), comm.ErrMismatch, "fence of int64"))
		assert.Equal(t, []int{0}, own)
		return err
	})
}

func TestAFenceWaitsForAllRanksAndRefusesASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		go func() { _, _ = comm.NewWindow(ctx, comms[1], []int{}) }()
		w, err := comm.NewWindow(ctx, comms[0], []int{})
		require.NoError(t, err)
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		errs := make(chan error)
		for range 2 {
			go func() { errs <- w.Fence(brief) }()
		}
		both := errors.Join(<-errs, <-errs)
		require.ErrorContains(t, both, "another goroutine is in a fence")
		require.ErrorIs(t, both, context.DeadlineExceeded)
	})
}

func TestAccessesThatNoFenceFollowsAreReported(t *testing.T) {
	ctx, comms := local(t, 1)
	w, err := comm.NewWindow(ctx, dupAll(ctx, t, comms)[0], []int{0})
	require.NoError(t, err)
	require.NoError(t, w.Put([]int{1}, 0, 0))
	requireError(t, comms[0].Close(), comm.ErrInvalid, comm.NoRank, "call Fence")
	require.ErrorIs(t, w.Put([]int{1}, 0, 0), comm.ErrClosed)
}

func TestRepeatedEpochsAllocateNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector empties pools")
	}
	fill := func(int) []int { return make([]int, 200) }
	withWindow(t, 3, fill, func(ctx context.Context, c *comm.Comm, w *comm.Window[int], _ []int) (err error) {
		src, dst := make([]int, 100), make([]int, 100)
		assertNoAllocation(ctx, t, c, func() {
			err = errors.Join(err, w.Accumulate(src, op.Sum, (c.Rank()+1)%3, 0), w.Get(dst, (c.Rank()+2)%3, 100), w.Fence(ctx))
		})
		return err
	})
}

func TestOfGetsThatOverlapTheLaterHasTheLastWord(t *testing.T) {
	const n = 1000
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		w, err := comm.NewWindow(ctx, c, slices.Repeat([]int{c.Rank()}, n))
		for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2, 1}} {
			got, apart := make([]int, n), make([]int, n)
			for _, rank := range order {
				err = errors.Join(err, w.Get(got, rank, 0))
			}
			err = errors.Join(err, w.Fence(ctx), w.Get(apart, 2, 0), w.Fence(ctx))
			assert.Equal(t, slices.Repeat(order[len(order)-1:], n), got)
			assert.Equal(t, slices.Repeat([]int{2}, n), apart)
		}
		return err
	})
}
