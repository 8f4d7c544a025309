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
	work  work                                 // what call does, if it is a collective
}

// A work is local copies, and then calls that are given together.
type work struct {
	copies []func(context.Context) error
	calls  []comm.Call
}

func (w work) on(c *comm.Comm) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := inTurn(ctx, w.copies); err != nil {
			return err
		}
		return c.Do(ctx, w.calls...)
	}
}

// together returns a trial that gives c the calls of all parts at once.
func together(c *comm.Comm, parts []trial) trial {
	var all work
	var resets []func(context.Context) error
	for _, part := range parts {
		all.copies, all.calls = append(all.copies, part.work.copies...), append(all.calls, part.work.calls...)
		resets = append(resets, part.reset)
	}
	return trial{
		reset: func(ctx context.Context) error { return inTurn(ctx, resets) },
		call:  all.on(c),
		wrong: func(ctx context.Context) (total int64, _ error) {
			for _, part := range parts {
				wrong, err := part.wrong(ctx)
				if err != nil {
					return 0, err
				}
				total += wrong
			}
			return total, nil
		},
	}
}

func inTurn(ctx context.Context, steps []func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// thenBarrier returns the trial with a barrier after each call.
func (t trial) thenBarrier(c *comm.Comm) trial {
	steps := []func(context.Context) error{t.call, func(ctx context.Context) error { return c.Do(ctx, comm.Barrier()) }}
	t.call = func(ctx context.Context) error { return inTurn(ctx, steps) }
	return t
}

func (t trial) repeat(ctx context.Context, calls int) error {
	for range calls {
		if err := t.call(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timeCalls starts the ranks together, and returns the time of one call, averaged over the ranks.
func timeCalls(ctx context.Context, c *comm.Comm, calls int, t trial, average Average) (seconds float64, err error) {
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := t.repeat(ctx, calls); err != nil {
		return 0, err
	}
	seconds = time.Since(start).Seconds() / float64(calls)
	if average == RankZero && c.Rank() != 0 {
		seconds = 0
	}
	return comm.AllReduceOne(ctx, c, seconds, [...]op.Op{MeanOfRanks: op.Avg, RankZero: op.Max, FastestRank: op.Min, SlowestRank: op.Max}[average])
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
