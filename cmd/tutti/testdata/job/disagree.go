package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func sumOf[T any](n int) comm.Call { return comm.AllReduce(make([]T, n), make([]T, n), op.Sum) }

// afterBarrier returns the error of either call, since a slow rank may learn of the failure while it is still in the barrier.
func afterBarrier(ctx context.Context, c *comm.Comm, call comm.Call) error {
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return err
	}
	return c.Do(ctx, call)
}

// disagree has rank 3 of 4 make another second collective than the rest do.
func disagree(ctx context.Context, c *comm.Comm, about string) {
	small := make([]float32, 8)
	calls := map[string][2]comm.Call{
		"count":     {sumOf[float32](409_600), sumOf[float32](409_598)},
		"algorithm": {sumOf[float32](409_600), sumOf[float32](8)},
		"type":      {sumOf[float32](8), sumOf[int32](8)},
		"reduction": {sumOf[float32](8), comm.AllReduce(small, small, op.Max)},
		"operation": {sumOf[float32](8), comm.AllGather(make([]float32, 32), small)},
		"root":      {comm.Gather(make([]float32, 32), small, 0), comm.Gather(make([]float32, 32), small, 3)},
	}[about]
	watch := startStopwatch()
	err := afterBarrier(ctx, c, calls[c.Rank()/3])
	if err == nil && about == "root" {
		<-c.Done() // a sender has done its part
		err = c.Err()
	}
	fmt.Println("mismatch", errors.Is(err, comm.ErrMismatch), watch.within(5*time.Second), err)
}
