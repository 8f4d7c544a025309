package comm_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

// Rank 1 receives only after it has sent, so rank 0's buffer has been overwritten by then.
func TestASendWithAModifierThatDoesNothingMayShareItsBufferWithAReceive(t *testing.T) {
	const n = 1 << 18
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		buf := slices.Repeat([]int32{int32(c.Rank())}, n)
		if c.Rank() == 0 {
			return c.Do(ctx, comm.Send(buf, 1, 0).Cyclic(0, 0), comm.Recv(buf, 1, 0))
		}
		if err := c.Do(ctx, comm.Send(buf, 0, 0)); err != nil {
			return err
		}
		err := c.Do(ctx, comm.Recv(buf, 0, 0))
		assert.False(t, slices.Contains(buf, 1), "rank 1 got its own data back")
		return err
	})
}
