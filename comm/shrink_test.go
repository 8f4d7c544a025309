package comm_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
)

// shrinkWithout closes some ranks and shrinks the others. It checks what they get, and returns that.
func shrinkWithout(t *testing.T, comms []*comm.Comm, closed ...int) []*comm.Comm {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var old []int
	for rank, c := range comms {
		if slices.Contains(closed, rank) {
			require.NoError(t, c.Close())
		} else {
			old = append(old, rank)
		}
	}
	survivors := make([]*comm.Comm, len(old))
	var ranks errgroup.Group
	for i, rank := range old {
		ranks.Go(func() error {
			c, gone, err := comms[rank].Shrink(ctx)
			if err == nil {
				t.Cleanup(func() { assert.NoError(t, c.Close()) })
				assert.Equal(t, []int{i, len(old)}, []int{c.Rank(), c.Size()})
				assert.True(t, slices.Equal(closed, gone), "rank %d got %v", rank, gone)
			}
			survivors[i] = c
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	requireUsable(ctx, t, survivors)
	return survivors
}

// withRanks runs a test on a job of each kind.
func withRanks(t *testing.T, size int, test func(*testing.T, []*comm.Comm)) {
	eachKindOfJob(t, func(t *testing.T, start func(int, ...comm.Option) (context.Context, []*comm.Comm)) {
		_, comms := start(size)
		test(t, comms)
	})
}

func TestShrinkAgainAndAgain(t *testing.T) {
	t.Parallel()
	withRanks(t, 5, func(t *testing.T, comms []*comm.Comm) {
		comms = shrinkWithout(t, comms, 0, 3)
		sweep(t, comms...)
		comms = shrinkWithout(t, comms, 1)
		shrinkWithout(t, comms, 0)
	})
}

func TestShrinkOfAHealthyCommunicatorKeepsAllAndClosesIt(t *testing.T) {
	t.Parallel()
	withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
		shrinkWithout(t, comms)
		require.Error(t, comms[0].Do(t.Context(), comm.Barrier()))
		_, _, err := comms[0].Shrink(t.Context())
		require.ErrorIs(t, err, comm.ErrClosed)
	})
}

func TestShrinkAfterAnAbortOnEachTransport(t *testing.T) {
	eachTransport(t, func(t *testing.T, option comm.Option) {
		ctx, comms := local(t, 3, option)
		requireUsable(ctx, t, comms)
		comms[1].Abort(assert.AnError)
		shrinkWithout(t, comms, 1)
	})
}

func TestShrinkNeedsNoService(t *testing.T) {
	t.Parallel()
	service, id := newJob(t)
	comms, err := join(t, id, nil, nil, nil)
	require.NoError(t, err)
	require.NoError(t, service.Close())
	shrinkWithout(t, comms, 0)
}

func TestShrinkEndsTheCallsOfOtherRanks(t *testing.T) {
	t.Parallel()
	withRanks(t, 2, func(t *testing.T, comms []*comm.Comm) {
		var first errgroup.Group
		first.Go(func() error {
			c, _, err := comms[0].Shrink(t.Context())
			if err != nil {
				return err
			}
			return c.Close()
		})
		require.ErrorIs(t, comms[1].Do(t.Context(), comm.Recv(make([]int, 1), 0, 0)), comm.ErrAborted)
		c, gone, err := comms[1].Shrink(t.Context())
		require.NoError(t, err)
		assert.Empty(t, gone)
		require.NoError(t, c.Close())
		require.NoError(t, first.Wait())
	})
}

func TestRankWhoseDeadlineFiresFirstStaysInTheJob(t *testing.T) {
	withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
		var ranks errgroup.Group
		for _, c := range comms {
			ranks.Go(func() error {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				step := ctx
				switch c.Rank() {
				case 0:
					step, cancel = context.WithTimeout(ctx, 20*time.Millisecond)
					defer cancel()
				case 2:
					<-c.Done() // the straggler
				}
				for shrinks := 0; ; shrinks++ { // the recovery loop of docs/failures.md
					err := c.Do(step, comm.Barrier())
					if !errors.Is(err, comm.ErrFailed) {
						assert.Equal(t, []int{1, 3}, []int{shrinks, c.Size()})
						return errors.Join(err, c.Close())
					}
					if c, _, err = c.Shrink(ctx); err != nil {
						return err
					}
					step = ctx
				}
			})
		}
		require.NoError(t, ranks.Wait())
	})
}

func TestShrinkRefusesADerivedCommunicator(t *testing.T) {
	ctx, comms := local(t, 1)
	derived, err := comms[0].Split(ctx, 0, 0)
	require.NoError(t, err)
	_, _, err = derived.Shrink(ctx)
	require.ErrorIs(t, err, comm.ErrInvalid)
	requireUsable(ctx, t, []*comm.Comm{derived})
	requireUsable(ctx, t, comms)

	shrinkWithout(t, comms)
	require.Error(t, derived.Do(ctx, comm.Barrier()))
}

func TestRankThatGivesUpShrinkingIsGone(t *testing.T) {
	withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		c, _, err := comms[0].Shrink(ctx)
		assert.Nil(t, c)
		requireError(t, err, context.DeadlineExceeded, comm.NoRank, "ranks 1, 2")
		shrinkWithout(t, comms, 0)
	})
}

func TestShrinkLeavesNothingOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it counts descriptors in /proc")
	}
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	newJob(t) // starts the runtime's poller, which has descriptors of its own
	before, running := descriptors(), goleak.IgnoreCurrent()
	withRanks(t, 3, func(t *testing.T, comms []*comm.Comm) { shrinkWithout(t, shrinkWithout(t, comms, 0)) })
	goleak.VerifyNone(t, running)
	assert.LessOrEqual(t, descriptors(), before)
}
