package bench

import (
	"context"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A trial is one way of calling, ready to be timed and checked.
type trial struct {
	reset func(context.Context) error // writes the input, and fills the output with a value that is never right
	call  func(context.Context) error
	wrong func(context.Context) (int64, error) // counts what is not as it should be in the output
}

func (t trial) repeat(ctx context.Context, calls int) error {
	for range calls {
		if err := t.call(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timeCalls starts the ranks together, and returns the time of one call, reduced over the ranks with overRanks.
func timeCalls(ctx context.Context, c *comm.Comm, calls int, t trial, overRanks op.Op) (seconds float64, err error) {
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := t.repeat(ctx, calls); err != nil {
		return 0, err
	}
	return comm.AllReduceOne(ctx, c, time.Since(start).Seconds()/float64(calls), overRanks)
}

func countWrong(ctx context.Context, c *comm.Comm, checks int, t trial) (int64, error) {
	var wrong int64
	for range checks {
		if err := t.reset(ctx); err != nil {
			return 0, err
		}
		if err := t.call(ctx); err != nil {
			return 0, err
		}
		found, err := t.wrong(ctx)
		if err != nil {
			return 0, err
		}
		wrong += found
	}
	// The allreduce may itself be faulty, so the result is never less than this rank's own count.
	total, err := comm.AllReduceOne(ctx, c, wrong, op.Sum)
	return max(total, wrong), err
}
