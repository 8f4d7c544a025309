package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

// t stands for the *testing.T of a test.
var t testing.TB = printer{}

type printer struct{ testing.TB }

func (printer) Helper()                  {}
func (printer) Context() context.Context { return context.Background() }
func (printer) Error(args ...any)        { fmt.Println(args...) }

func ExampleKill() {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 2 {
			commtest.Kill(c)
			return nil
		}
		_, err := comm.AllReduceOne(ctx, c, 1, op.Sum)
		if failure, ok := errors.AsType[*comm.Error](err); ok && c.Rank() == 0 {
			fmt.Println("lost rank", failure.Peer)
		}
		return nil
	})
	// Output: lost rank 2
}

func ExampleNetwork_Cut() {
	network := commtest.NewNetwork(t)
	network.Cut(0, 1)
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		fmt.Println(errors.Is(c.Do(ctx, comm.Barrier()), comm.ErrPeerLost))
		return nil
	}, comm.WithTransports(network))
	// Output:
	// true
	// true
}

// Holding one link back fixes the order in which messages arrive.
func ExampleNetwork_Delay() {
	network := commtest.NewNetwork(t)
	network.Delay(0, 1, time.Hour)
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() > 0 {
			return c.Do(ctx, comm.Send([]int{c.Rank()}, 0, 0))
		}
		for range 2 {
			got := []int{0}
			if err := c.Do(ctx, comm.Recv(got, comm.AnyRank, 0)); err != nil {
				return err
			}
			fmt.Println("from rank", got[0])
			network.Delay(0, 1, 0)
		}
		return nil
	}, comm.WithTransports(network))
	// Output:
	// from rank 2
	// from rank 1
}
