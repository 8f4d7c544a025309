package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A job replaces a value, in each step, with a sum of terms that depend on it. The ranks share out the terms.
// Every rank holds the whole state, so any survivors can go on.
type job struct {
	steps      int
	out        io.Writer
	beforeStep func(step int)

	step  int // the steps done; one more once the result is printed
	value uint64
	lost  []int // by their first numbers
}

// run finishes the job with whichever ranks survive, and closes c.
func (j *job) run(ctx context.Context, c *comm.Comm) error {
	firstNumbers := make([]int, c.Size())
	for rank := range firstNumbers {
		firstNumbers[rank] = rank
	}
	for {
		err := j.resume(ctx, c)
		// A mismatch is a bug, and would only recur.
		if !errors.Is(err, comm.ErrFailed) || errors.Is(err, comm.ErrMismatch) {
			return errors.Join(err, c.Close())
		}
		var gone []int
		if c, gone, err = c.Shrink(ctx); err != nil {
			return err
		}
		for _, rank := range slices.Backward(gone) {
			j.lost = append(j.lost, firstNumbers[rank])
			firstNumbers = slices.Delete(firstNumbers, rank, rank+1)
		}
		slices.Sort(j.lost)
	}
}

// resume does the rest of the job, unless a rank is lost.
func (j *job) resume(ctx context.Context, c *comm.Comm) error {
	if err := j.catchUp(ctx, c); err != nil {
		return err
	}
	if c.Rank() == 0 && j.step < j.steps {
		fmt.Fprintf(j.out, "step %d: ranks = %d, lost %v\n", j.step, c.Size(), j.lost)
	}
	for j.step < j.steps {
		j.beforeStep(j.step)
		sum, err := comm.AllReduceOne(ctx, c, share(j.value, c.Rank(), c.Size()), op.Sum)
		if err != nil {
			return err // the state is untouched
		}
		j.step, j.value = j.step+1, sum
	}
	return j.finish(ctx, c)
}

// catchUp gives all ranks the newest state, since a collective may succeed on some ranks and fail on others.
func (j *job) catchUp(ctx context.Context, c *comm.Comm) error {
	steps := make([]int, c.Size())
	if err := c.Do(ctx, comm.AllGather(steps, []int{j.step})); err != nil {
		return err
	}
	newest := slices.Max(steps)
	value := []uint64{j.value}
	if err := c.Do(ctx, comm.Broadcast(value, slices.Index(steps, newest))); err != nil {
		return err
	}
	j.step, j.value = newest, value[0]
	return nil
}

// finish prints the result. It does so twice only if the rank that printed it dies before any survivor knows.
func (j *job) finish(ctx context.Context, c *comm.Comm) error {
	if c.Rank() == 0 && j.step == j.steps {
		fmt.Fprintf(j.out, "result %016x, lost %v\n", j.value, j.lost)
		j.step++
	}
	// A rank that passes the first barrier knows that the result is out. One that passes the second knows that all
	// know it, and so may leave.
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return err
	}
	j.step = j.steps + 1
	return c.Do(ctx, comm.Barrier())
}

const terms = 1 << 14

// share sums a rank's terms. Integer sums wrap exactly, so the total does not depend on how it is divided.
func share(value uint64, rank, size int) (sum uint64) {
	for i := rank; i < terms; i += size {
		x := (value + uint64(i)) * 0x9e3779b97f4a7c15
		sum += (x ^ x>>32) * x
	}
	return sum
}
