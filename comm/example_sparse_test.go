package comm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// Each rank writes to the one before it and the one opposite. None is told who will write to it.
func ExampleInbox_Exchange() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		r := c.Rank()
		var inbox comm.Inbox[int]
		err := c.Do(ctx, inbox.Exchange([]int{(r + 3) % 4, (r + 2) % 4}, [][]int{{r + 100}, {r + 100, r + 1000}}))
		if r == 0 {
			fmt.Println(inbox.Sources, inbox.Parts)
		}
		return err
	})
	// Output: [1 2] [[101] [102 1002]]
}

func ExampleSparseReduceScatter() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		sum, contributed := []int{-1}, false
		err := c.Do(ctx, comm.SparseReduceScatter(sum, &contributed, []int{c.Rank() / 2}, [][]int{{c.Rank() + 100}}, op.Sum))
		if c.Rank() == 1 {
			fmt.Println(sum, contributed)
		}
		return err
	})
	// Output: [205] true
}

// Each rank reserves room in a log by adding to a counter on rank 0.
func ExampleWindow() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		end, start := []int{0}, []int{0}
		w, err := comm.NewWindow(ctx, c, end)
		if err != nil {
			return err
		}
		err = errors.Join(w.GetAccumulate(start, []int{10}, op.Sum, 0, 0), w.Fence(ctx))
		if c.Rank() == 3 {
			fmt.Println(start)
			fmt.Println(w.Put([]int{1, 2}, 0, 0))
		}
		return err
	})
	// Output:
	// [30]
	// tutti: put on rank 3: invalid argument: offset 0 and length 2 reach outside the window, whose length on rank 0 is 1; keep within that
}
