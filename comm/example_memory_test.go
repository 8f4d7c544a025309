package comm_test

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func ExampleAlloc() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		gradient, err := comm.Alloc[float32](c, 1<<18)
		if err != nil {
			return err
		}
		gradient[0] = 1.5
		err = c.Do(ctx, comm.AllReduce(gradient, gradient, op.Sum))
		if c.Rank() == 0 {
			fmt.Println(gradient[:2])
		}
		return err
	})
	// Output: [3 0]
}

func ExampleRegister() {
	onRanks(2, func(ctx context.Context, c *comm.Comm) error {
		data := make([]byte, 1<<20)
		if c.Rank() == 1 {
			err := c.Do(ctx, comm.Recv(data, 0, 0))
			fmt.Println(data[0])
			return err
		}
		release, err := comm.Register(c, data)
		if err != nil {
			return err
		}
		defer release()
		data[0] = 7
		return c.Do(ctx, comm.Send(data, 1, 0))
	})
	// Output: 7
}
