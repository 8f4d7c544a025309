package comm_test

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleGather() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		var all []int
		if c.Rank() == 0 {
			all = make([]int, c.Size())
		}
		err := c.Do(ctx, comm.Gather(all, []int{10 * c.Rank()}, 0))
		if c.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [0 10 20]
}

func ExampleScatter() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		own := make([]int, 2)
		err := c.Do(ctx, comm.Scatter(own, []int{1, 2, 3, 4, 5, 6}, 0))
		if c.Rank() == 2 {
			fmt.Println(own)
		}
		return err
	})
	// Output: [5 6]
}

// An exclusive scan of the ranks' counts tells each where its share starts.
func ExampleExScan() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		count, start := []int{10 + c.Rank()}, []int{0}
		err := c.Do(ctx, comm.ExScan(start, count, op.Sum))
		if c.Rank() == 2 {
			fmt.Println("rank 2 starts at", start[0])
		}
		return err
	})
	// Output: rank 2 starts at 21
}

func ExampleAllGatherV() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		text := make([]byte, 11)
		parts, err := comm.Cut(text, 3, 3, 5)
		if err != nil {
			return err
		}
		word := []string{"one", "two", "three"}[c.Rank()]
		err = c.Do(ctx, comm.AllGatherV(parts, []byte(word)))
		if c.Rank() == 0 {
			fmt.Println(string(text))
		}
		return err
	})
	// Output: onetwothree
}

// No rank knows how much the others have.
func ExampleInbox() {
	onRanks(3, func(ctx context.Context, c *comm.Comm) error {
		var in comm.Inbox[int]
		err := c.Do(ctx, in.AllGather([]int{7, 8}[:c.Rank()]))
		if c.Rank() == 0 {
			fmt.Println(in.Data, in.Parts)
		}
		return err
	})
	// Output: [7 7 8] [[] [7] [7 8]]
}
