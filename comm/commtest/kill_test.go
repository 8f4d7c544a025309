package commtest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

func TestARankKilledAtAnyTimeIsLostAndFailsNoTest(t *testing.T) {
	t.Parallel()
	commtest.Run(t, 4, func(ctx context.Context, world *comm.Comm) error {
		c, err := world.Dup(ctx)
		if err == nil && c.Rank() == 2 {
			go commtest.Kill(c)
		}
		for err == nil {
			err = world.Do(ctx, comm.Barrier())
		}
		if world.Rank() == 2 {
			return world.Do(ctx, comm.Barrier())
		}
		assert.Regexp(t, "rank 2 died", err)
		assert.ErrorIs(t, err, comm.ErrPeerLost)
		return nil
	})
}
