package comm_test

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleAllReduceOne_minLoc() {
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		loss := []float64{0.5, 0.3, 0.3, 0.9}[c.Rank()]
		best, err := comm.AllReduceOne(ctx, c, op.Loc[float64]{Value: loss, Index: c.Rank()}, op.MinLoc)
		if c.Rank() == 0 {
			fmt.Println("rank", best.Index, "has", best.Value)
		}
		return err
	})
	// Output: rank 1 has 0.3
}

func ExampleAllReduceOne_weighted() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		weight, x := []float32{2, 3}[c.Rank()], []float32{10, 100}[c.Rank()]
		sum, err := comm.AllReduceOne(ctx, c, x, op.PreMulSum(weight))
		if c.Rank() == 0 {
			fmt.Println(sum)
		}
		return err
	})
	// Output: 320
}

// A function need not commute: it is applied in rank order.
func ExampleScan() {
	type digits struct{ Value, Scale int }
	concatenate := op.Func(func(a, b digits) digits { return digits{a.Value*b.Scale + b.Value, a.Scale * b.Scale} })
	onRanks(4, func(ctx context.Context, c *comm.Comm) error {
		x := []digits{{c.Rank() + 1, 10}}
		err := c.Do(ctx, comm.Scan(x, x, concatenate))
		if c.Rank() == 2 {
			fmt.Println(x[0].Value)
		}
		return err
	})
	// Output: 123
}
