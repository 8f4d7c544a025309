package bench

import (
	"context"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/sched"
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

// wrong counts the elements of this rank's output that differ from the reference.
func (b *buffers[T, B]) wrong(s shape, dst []T, inPlace bool) (wrong int64) {
	rank := b.comm.Rank()
	if (b.kind == sched.Reduce || b.kind == sched.Gather) && rank != b.root {
		return 0
	}
	blocks := [][]T{dst}
	if b.gathers() {
		blocks = cut(s, rank, dst, sliceStore[T]{}.slice)
	}
	want := make([]T, min(len(dst), period))
	for block, got := range blocks {
		fill(want[:min(len(got), period)], b.reference(s, block, inPlace))
		for i := range got {
			if got[i] != want[i%period] {
				wrong++
			}
		}
	}
	return wrong
}

// reference returns what belongs at each index of a block of this rank's output.
func (b *buffers[T, B]) reference(s shape, block int, inPlace bool) func(i int) T {
	rank := b.comm.Rank()
	source, below := block, b.comm.Size()
	switch {
	case b.kind == sched.Broadcast || b.kind == sched.Scatter:
		source = b.root
	case b.name == sendRecv:
		source = b.left()
	case b.kind == sched.Scan:
		below = rank + 1
	case b.kind == sched.ExScan:
		below = rank
	}
	skip := 0 // elements of the input before the block that this rank gets
	if b.scatters() {
		skip, _ = s.block(source, rank)
	}
	switch {
	case !b.kind.Reduces():
		return func(i int) T { return b.input(source, skip+i) }
	case below > 0:
		return func(i int) T { return b.reduced(below, skip+i) }
	case inPlace: // an exscan must leave the first rank's output as it was
		return func(i int) T { return b.input(rank, i) }
	}
	return func(int) T { return b.unwritten }
}
