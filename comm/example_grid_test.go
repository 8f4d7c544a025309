package comm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleGrid_Sub() {
	onRanks(6, func(ctx context.Context, c *comm.Comm) error {
		grid, err := c.Grid(ctx, []int{2, 3}, nil)
		if err != nil {
			return err
		}
		row, err := grid.Sub(ctx, false, true)
		if err != nil {
			return err
		}
		sum, err := comm.AllReduceOne(ctx, row.Comm(), c.Rank(), op.Sum)
		if c.Rank() == 4 {
			fmt.Println(row.Rank(), row.Size(), sum)
		}
		return errors.Join(err, row.Close(), grid.Close())
	})
	// Output: 1 3 12
}

func ExampleGroup_Union() {
	onRanks(4, func(_ context.Context, c *comm.Comm) error {
		all := c.Group()
		a, errA := all.Include(3, 1, 2)
		b, errB := all.Include(2, 0, 3)
		union, err := a.Union(b)
		if c.Rank() == 0 {
			fmt.Println(union.Rank(), union.Translate(0, all), union.Compare(all))
		}
		return errors.Join(errA, errB, err)
	})
	// Output: 3 3 similar
}
