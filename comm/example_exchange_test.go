package comm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleReduce() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		highest := []int{0}
		err := c.Do(ctx, comm.Reduce(highest, []int{c.Rank() * c.Rank()}, op.Max, 0))
		if c.Rank() == 0 {
			fmt.Println(highest)
		}
		return err
	})
	// Output: [9]
}

func ExampleReduceScatter() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		share := make([]int, 2)
		err := c.Do(ctx, comm.ReduceScatter(share, []int{1, 2, 3, 4, 5, 6}, op.Sum))
		if c.Rank() == 1 {
			fmt.Println(share)
		}
		return err
	})
	// Output: [9 12]
}

// With one row on each rank, an alltoall transposes a matrix.
func ExampleAllToAll() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		row := []int{10 * c.Rank(), 10*c.Rank() + 1, 10*c.Rank() + 2}
		err := c.Do(ctx, comm.AllToAll(row, row))
		if c.Rank() == 1 {
			fmt.Println(row)
		}
		return err
	})
	// Output: [1 11 21]
}

// Each rank sorts its items by owner, and none needs to know what is coming.
func ExampleInbox_AllToAll() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		leaving := make([][]int, c.Size())
		for _, item := range [][]int{{1, 2, 3, 5}, {8, 13}}[c.Rank()] {
			owner := item % c.Size()
			leaving[owner] = append(leaving[owner], item)
		}
		var inbox comm.Inbox[int]
		err := c.Do(ctx, inbox.AllToAll(leaving))
		if c.Rank() == 1 {
			fmt.Println(inbox.Data, inbox.Parts)
		}
		return err
	})
	// Output: [1 3 5 13] [[1 3 5] [13]]
}

// The root hands out uneven shares of a slice, and collects the results in their places.
func ExampleScatterV() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		data, counts := []int{1, 2, 3, 4, 5}, []int{2, 3}
		parts, err := comm.Cut(data, counts...)
		if err != nil {
			return err
		}
		share := make([]int, counts[c.Rank()])
		if err := c.Do(ctx, comm.ScatterV(share, parts, 0)); err != nil {
			return err
		}
		for i := range share {
			share[i] *= 10
		}
		err = c.Do(ctx, comm.GatherV(parts, share, 0))
		if c.Rank() == 0 {
			fmt.Println(data)
		}
		return err
	})
	// Output: [10 20 30 40 50]
}

// A split-phase barrier lets a rank work while the others arrive, and finds one that is at another step.
func ExampleBarrierID() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		step := []int{7, comm.AnyID, 8}[c.Rank()]
		barrier := c.Start(ctx, comm.BarrierID(step))
		// Other work goes here.
		if err := barrier.Wait(); c.Rank() == 1 {
			fmt.Println(errors.Is(err, comm.ErrMismatch))
		}
		return c.Do(ctx, comm.Barrier())
	})
	// Output: true
}

// Rounding makes a float sum depend on its order, which this fixes whatever the length of the call.
func ExampleAllReduce_reproducible() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		for _, length := range []int{1, 1 << 20} {
			data := make([]float32, length)
			data[length-1] = []float32{1e8, 3, -1e8, 3}[c.Rank()]
			if err := c.Do(ctx, comm.AllReduce(data, data, op.Sum.Reproducible())); err != nil {
				return err
			}
			if c.Rank() == 0 {
				fmt.Println(data[length-1])
			}
		}
		return nil
	})
	// Output:
	// 0
	// 0
}
