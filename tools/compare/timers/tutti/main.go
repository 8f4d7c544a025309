// Command tutti times tutti by the method of ../method.h, and has the same arguments and output.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

const (
	batches         = 7
	minBatchSeconds = 0.02
	float32Bytes    = 4
)

func main() {
	if err := timeSizes(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func timeSizes(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: RANKS OPERATION BYTES")
	}
	// A real program's context can end, and looking at it is part of a call's cost.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	if args[0] != strconv.Itoa(c.Size()) {
		return fmt.Errorf("the launcher did not make a job of %s ranks", args[0])
	}
	for _, size := range args[2:] {
		bytes, err := strconv.Atoi(size)
		if err != nil {
			return err
		}
		if err := timeSize(ctx, c, args[1], bytes); err != nil {
			return err
		}
	}
	return c.Close()
}

func timeSize(ctx context.Context, c *comm.Comm, name string, bytes int) error {
	w := newWorkload(c.Rank(), c.Size(), bytes/float32Bytes)
	call := w.operation(ctx, c, name)
	if call == nil {
		return fmt.Errorf("no such operation: %s", name)
	}
	w.fill()
	seconds, err := secondsPerCall(ctx, c, call)
	if err != nil {
		return err
	}
	w.fill()
	if err := call(w.ranks - 1); err != nil {
		return err
	}
	if !w.isRight(name, w.ranks-1) {
		return fmt.Errorf("wrong result: %s", name)
	}
	if w.rank == 0 {
		fmt.Printf("timed %d %.4f\n", bytes, seconds*1e6)
	}
	return nil
}

func secondsPerCall(ctx context.Context, c *comm.Comm, call operation) (float64, error) {
	calls := c.Size()
	for ; ; calls *= 2 {
		seconds, err := timeBatch(ctx, c, call, calls)
		if err != nil {
			return 0, err
		}
		if seconds >= minBatchSeconds {
			break
		}
	}
	var seconds [batches]float64
	for i := range seconds {
		var err error
		if seconds[i], err = timeBatch(ctx, c, call, calls); err != nil {
			return 0, err
		}
	}
	slices.Sort(seconds[:])
	return seconds[batches/2] / float64(calls), nil
}

func timeBatch(ctx context.Context, c *comm.Comm, call operation, calls int) (float64, error) {
	ranks := c.Size()
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return 0, err
	}
	start := time.Now()
	for i := range calls {
		if err := call(i % ranks); err != nil {
			return 0, err
		}
	}
	slowest := []float64{time.Since(start).Seconds()}
	err := c.Do(ctx, comm.AllReduce(slowest, slowest, op.Max))
	return slowest[0], err
}
