package comm_test

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// Each of two ranks takes part twice.
func ExampleImages_Merge() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		images, err := c.Images(ctx, 2)
		if err != nil {
			return err
		}
		a, b := []int{images.First()}, []int{images.First() + 1}
		err = c.Do(ctx, images.Merge(comm.Scan(a, a, op.Sum), comm.Scan(b, b, op.Sum)))
		if c.Rank() == 1 {
			fmt.Println(a, b)
		}
		return err
	})
	// Output: [3] [6]
}

// The numbers 1 to 6 are dealt to two ranks, two at a time.
func ExampleCall_Cyclic() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		own := [][]int{{1, 2, 5, 6}, {3, 4}}[c.Rank()]
		err := c.Do(ctx, comm.Scan(own, own, op.Sum).Cyclic(2, 0))
		if c.Rank() == 0 {
			fmt.Println(own)
		}
		return err
	})
	// Output: [1 3 15 21]
}

// These ranks share memory, so the root can see that all have the data when it leaves.
func ExampleCall_Sync() {
	bufs := [][]int{{7}, {0}, {0}}
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		err := c.Do(ctx, comm.Broadcast(bufs[c.Rank()], 0).Sync(comm.MySync, comm.AllSync))
		if c.Rank() == 0 {
			fmt.Println(bufs)
		}
		return err
	})
	// Output: [[7] [7] [7]]
}
