package comm_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

func TestAStragglerIsEvictedAndComesBackWithTheJobsState(t *testing.T) {
	t.Parallel()
	ctx := withinAMinute(t)
	_, id := newJob(t)
	options := []comm.Option{comm.WithLogger(nil), comm.WithJoinAddress(freeAddress(t), "secret")}
	comms, err := join(t, id, options, options, options)
	require.NoError(t, err)
	missed := make(chan struct{})
	var told, straggled atomic.Bool
	replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
		state := struct{ Seed, Steps, Without int }{Seed: 7 - c.Rank()}
		last, err := comm.Elastic{
			State: &state, EvictAfter: 300 * time.Millisecond,
			Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
				if state.Steps++; c.Rank() == 0 && state.Steps == 2 && !straggled.Swap(true) {
					<-missed
				}
				if c.Size() < 3 {
					state.Without++
				}
				return state.Without > 0 && c.Size() == 3, c.Do(ctx, comm.Barrier())
			},
			Committed: func(*comm.Comm) {
				if state.Without > 0 && !told.Swap(true) {
					close(missed)
				}
			},
		}.Run(ctx, c)
		if err == nil {
			assert.Equal(t, []int{7, 3}, []int{state.Seed, last.Size()})
			assert.Positive(t, state.Without)
		}
		return last, err
	})
}

func TestAJobWaitsForItsLeastSizeAndAStepsErrorTakesOnlyItsRankOut(t *testing.T) {
	t.Parallel()
	ctx := withinAMinute(t)
	_, id := newJob(t)
	comms, err := join(t, id, nil, nil)
	require.NoError(t, err)
	replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
		var sums []int
		quits := c.Rank() == 0
		loop := comm.Elastic{State: &sums, MinRanks: 2, Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
			sum, err := comm.AllReduceOne(ctx, c, 1, op.Sum)
			if sums = append(sums, sum); quits && len(sums) == 2 {
				return false, assert.AnError
			}
			return len(sums) == 4, err
		}}
		last, err := loop.Run(ctx, c)
		if quits {
			if !errors.Is(err, assert.AnError) {
				return nil, fmt.Errorf("the rank that quits got %w", err)
			}
			assert.Equal(t, []int{2}, sums, "as last committed")
			quits, sums = false, []int{9, 9, 9}
			if c, err = comm.JoinRunning(ctx, id); err == nil {
				last, err = loop.Run(ctx, c)
			}
		}
		assert.Equal(t, []int{2, 2, 2, 2}, sums)
		return last, err
	})
}

func TestElasticEndsOnWhatWouldOnlyRecur(t *testing.T) {
	step := func(context.Context, *comm.Comm) (bool, error) { return true, nil }
	for want, loop := range map[string]comm.Elastic{
		"give a pointer":    {State: 1, Step: step},
		"is not exported":   {State: new(struct{ hidden int }), Step: step},
		"cannot be encoded": {State: new([]fmt.Stringer), Step: step},
		"failed 10 times": {State: new(int), EvictAfter: time.Second, Step: func(ctx context.Context, _ *comm.Comm) (bool, error) {
			<-ctx.Done()
			return false, ctx.Err()
		}},
		"ranks disagree": {State: new(int), Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
			both := make([]int, 1+c.Rank())
			return false, c.Do(ctx, comm.AllReduce(both, both, op.Sum))
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, comms := local(t, 2, comm.WithLogger(nil))
			replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
				own := loop
				switch own.State.(type) { // each rank needs its own
				case *int:
					own.State = new(int)
				case *[]fmt.Stringer:
					own.State = &[]fmt.Stringer{time.Second}
				}
				_, err := own.Run(ctx, c)
				assert.ErrorContains(t, err, want)
				return c, nil
			})
		})
	}
}

func TestAJobWaitsForLostRanksOnlySoLongAndNotForOneThatRetires(t *testing.T) {
	for _, retires := range []bool{true, false} {
		_, comms := local(t, 2, comm.WithLogger(nil), comm.AsLaunched(2, 10*time.Millisecond))
		replaceAll(t, comms, func(c *comm.Comm) (*comm.Comm, error) {
			leaves := c.Rank() == 1
			last, err := comm.Elastic{State: new(int), Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
				if leaves && !retires {
					commtest.Kill(c)
				}
				if leaves {
					return false, assert.AnError
				}
				return true, c.Do(ctx, comm.Barrier())
			}}.Run(withinAMinute(t), c)
			if !leaves && retires {
				return last, err
			} else if !leaves {
				assert.ErrorContains(t, err, "fewer than 2 ranks")
			}
			return c, nil
		})
	}
}
