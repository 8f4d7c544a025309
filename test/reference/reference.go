// Package reference runs every collective and compares the outcome with a serial computation.
// The project's tests use it both inside one process and as real processes.
package reference

import (
	"context"
	"fmt"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// Collectives lists what a Case can be.
func Collectives() []string {
	return []string{
		"allreduce", "reduce", "broadcast", "allgather", "reducescatter", "alltoall", "barrier", "sendrecv",
		"gather", "scatter", "scan", "exscan", "gatherv", "scatterv", "allgatherv", "reducescatterv", "alltoallv",
	}
}

// Sweep runs each collective with each algorithm and count: in place and not and, where it can, into an Inbox.
// It takes turns at the ways to run a call.
func Sweep(ctx context.Context, c *comm.Comm, counts ...int) error {
	return Sample(ctx, c, 1, counts...)
}

// Sample runs every nth case of [Sweep]. A prime from 7 up meets every reduction, placement and way to run a call.
func Sample(ctx context.Context, c *comm.Comm, nth int, counts ...int) error {
	turn := 0
	for _, collective := range Collectives() {
		for _, algorithm := range append(algo.For(collective), algo.Algorithm{}) {
			for _, count := range counts {
				for _, k := range (Case{Collective: collective, Algorithm: algorithm, Count: count}).Placements() {
					turn++
					if turn%nth != 0 {
						continue
					}
					k.Op, k.Root, k.Salt = op.Arithmetic()[turn%5], turn/2%c.Size(), turn
					if k.Op == op.Avg && strings.HasSuffix(collective, "scan") {
						k.Op = op.Sum
					}
					if err := k.Run(ctx, c, Way(turn/4%3)); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

// Placements returns the case once for each place where its result can go.
func (k Case) Placements() []Case {
	inPlace, inbox := k, k
	inPlace.InPlace, inbox.Inbox = true, true
	switch k.Collective {
	case "barrier", "sendrecv":
		return []Case{k}
	case "broadcast":
		return []Case{inPlace, inbox}
	case "gatherv", "scatterv", "allgatherv", "alltoallv":
		return []Case{k, inPlace, inbox}
	}
	return []Case{k, inPlace}
}

// A Way is how to run calls.
type Way int

// The ways.
const (
	Blocking Way = iota
	Started
	Prepared
)

// Run makes this rank's calls for the case, and checks the outcome.
func (k Case) Run(ctx context.Context, c *comm.Comm, way Way) error {
	calls, check := k.Calls(c)
	if err := way.run(ctx, c, calls); err != nil {
		return fmt.Errorf("%+v: %w", k, err)
	}
	return check()
}

func (w Way) run(ctx context.Context, c *comm.Comm, calls []comm.Call) error {
	switch w {
	case Blocking:
		return c.Do(ctx, calls...)
	case Started:
		return c.Start(ctx, calls...).Wait()
	}
	prepared, err := c.Prepare(calls...)
	if err != nil {
		return err
	}
	return prepared.Do(ctx)
}

// A DeviceBuffer is a gpu.Buffer of int32.
type DeviceBuffer[B comm.Buffer] interface {
	Slice(from, to int) B
	Upload(ctx context.Context, src []int32) error
	Download(ctx context.Context, dst []int32) error
}

// RunOnDevice is [Case.Run] in the start of a device buffer, which must be long enough. The case must have no Inbox.
func RunOnDevice[B DeviceBuffer[B]](ctx context.Context, c *comm.Comm, k Case, way Way, room B) error {
	dst, _ := k.place(c.Rank(), c.Size())
	memory, expected := k.fill(c.Rank(), c.Size())
	room = room.Slice(0, len(memory))
	if err := room.Upload(ctx, memory); err != nil {
		return err
	}
	if err := way.run(ctx, c, view[B](room.Slice).calls(k, c)); err != nil {
		return fmt.Errorf("%+v: %w", k, err)
	}
	if err := room.Download(ctx, memory); err != nil {
		return err
	}
	return k.compare(memory, expected, dst.at)
}
