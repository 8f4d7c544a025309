package comm_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

func TestCollectivesOfTwoGoroutinesAtOnceFailTheCommunicator(t *testing.T) {
	for name, second := range map[string]func(context.Context, *comm.Comm) error{
		"do":    func(ctx context.Context, c *comm.Comm) error { return c.Do(ctx, comm.Barrier()) },
		"start": func(ctx context.Context, c *comm.Comm) error { return c.Start(ctx, comm.Barrier()).Wait() },
		"dup":   func(ctx context.Context, c *comm.Comm) error { _, err := c.Dup(ctx); return err },
	} {
		ctx, comms := local(t, 2, comm.WithLogger(nil))
		other := dupAll(ctx, t, comms)
		first := make(chan error)
		go func() { first <- other[0].Do(ctx, comm.Send([]int{1}, 1, 0), comm.Barrier()) }()
		require.NoError(t, other[1].Do(ctx, comm.Recv([]int{0}, 0, 0)))
		requireUsable(ctx, t, comms)
		require.NoError(t, other[0].Do(ctx, comm.Send([]int{1}, 1, 1)), "a message has no place in the order")

		require.ErrorContains(t, second(ctx, other[0]), "Dup", name)
		require.ErrorIs(t, <-first, comm.ErrMismatch, name)
		requireFailedWith(ctx, t, other, comm.ErrFailed, "two goroutines of rank 0")
		requireUsable(ctx, t, comms)
	}
}

// Finding them takes some luck with the scheduler, so each round has a new communicator. On an old one, a rank remembers
// the stack of its last caller, and as Go reuses stacks, every round after a miss can miss in the same way.
func TestGoroutinesThatAreStartedTogetherAreFoundOutHoweverShortTheirCollectives(t *testing.T) {
	var err error
	for round := 0; round < 1000 && err == nil; round++ {
		ctx, comms := local(t, 1, comm.WithLogger(nil))
		onEachRank(slices.Repeat(comms, 2), func(c *comm.Comm) error { return c.Do(ctx, comm.Barrier()) })
		err = comms[0].Err()
	}
	require.ErrorContains(t, err, "two goroutines")
}

func TestGoroutinesMayTakeTurnsAtCollectives(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		var turn sync.Mutex
		return errors.Join(onEachRank(slices.Repeat([]*comm.Comm{c}, 50), func(c *comm.Comm) error {
			turn.Lock()
			defer turn.Unlock()
			return c.Do(ctx, comm.Barrier())
		})...)
	})
}

func TestABlockingCollectiveMayFollowStartedOnes(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		x, y := []int{1}, []int{100}
		started := c.Start(ctx, comm.AllReduce(x, x, op.Sum))
		waited := make(chan error)
		go func() { waited <- started.Wait() }()
		err := errors.Join(c.Do(ctx, comm.AllReduce(y, y, op.Sum)), <-waited)
		assert.Equal(t, []int{3, 300}, append(x, y...))
		return err
	})
}

func TestPreparedCollectivesStartedInAnotherOrderAreFoundOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, call := range map[string]func(x []int) comm.Call{
			"short":  func(x []int) comm.Call { return comm.AllReduce(x[:1], x[:1], op.Sum) },
			"long":   func(x []int) comm.Call { return comm.AllReduce(x, x, op.Sum) },
			"layout": func(x []int) comm.Call { return comm.AllReduce(x, x, op.Sum).From(intsAt(3)).Into(intsAt(3)) },
			"parts":  func(x []int) comm.Call { return comm.AllGatherV([][]int{x[:1], x[1:2]}, x[2:3]) },
			"sparse": func(x []int) comm.Call { return new(comm.Inbox[int]).Exchange([]int{0, 1}, [][]int{x[:1], x[:1]}) },
		} {
			for _, crossed := range []bool{false, true} {
				ctx, comms := local(t, 2, comm.WithLogger(nil))
				errs := onEachRank(comms, func(c *comm.Comm) error {
					a, errA := c.Prepare(call(make([]int, 100_000)))
					b, errB := c.Prepare(call(make([]int, 100_000)))
					if crossed && c.Rank() == 1 {
						_, _ = c.Prepare(call(make([]int, 100_000))) // one more hides nothing
						a, b = b, a
					}
					return errors.Join(errA, errB, b.Do(ctx), a.Do(ctx))
				})
				for _, err := range errs {
					if !crossed {
						require.NoError(t, err, name)
						continue
					}
					require.ErrorIs(t, err, comm.ErrMismatch, name)
					require.ErrorContains(t, err, "prepare its collectives in the same order", name)
				}
			}
		}
	})
}

func TestARankMayPrepareMoreThanAnotherOrNothing(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) (err error) {
		x := []int{1}
		call := comm.AllReduce(x, x, op.Sum)
		do := func(ctx context.Context) error { return c.Do(ctx, call) }
		for range c.Rank() {
			p, err := c.Prepare(call)
			if err != nil {
				return err
			}
			do = p.Do
		}
		err = do(ctx)
		assert.Equal(t, 3, x[0])
		return err
	})
}
