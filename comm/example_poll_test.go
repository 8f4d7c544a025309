package comm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
)

// A synchronous send is not over until it is received, so a probe finds it still running.
func ExampleTryProbe() {
	onRanks(1, func(ctx context.Context, c *comm.Comm) error {
		sending := c.Start(ctx, comm.Send([]int{4, 2}, 0, 9).Mode(comm.Synchronous))
		status := comm.Status{Missing: true}
		for status.Missing {
			if err := c.Do(ctx, comm.TryProbe[int](&status, comm.AnyRank, comm.AnyTag)); err != nil {
				return err
			}
		}
		over, err := sending.Test()
		fmt.Println(status.Tag, status.Count, over)

		receiving := c.Start(ctx, comm.Recv(make([]int, status.Count), status.Rank, status.Tag))
		return errors.Join(err, comm.Requests{sending, receiving}.WaitAll())
	})
	// Output: 9 2 false
}
