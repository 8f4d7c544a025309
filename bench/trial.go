package bench

import (
	"context"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A trial is one way of calling, ready to be timed and checked.
type trial struct {
	reset func(context.Context) error // writes the input, and spoils the output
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

// timeCalls starts the ranks together, and returns their times for one call as overRanks combines them.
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
	// Each rank counts its own too, lest a faulty sum hide a fault.
	total, err := comm.AllReduceOne(ctx, c, wrong, op.Sum)
	return max(total, wrong), err
}
