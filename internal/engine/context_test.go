package engine_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/transport/inproc"
)

func TestACommunicatorThatReusesAContextIDTakesNoStaleMessage(t *testing.T) {
	ctx := t.Context()
	world := startJob(ctx, t, 2, false, inproc.New())
	defer func() { assert.NoError(t, errors.Join(world[0].Close(), world[1].Close())) }()
	var old, alone [2]*comm.Comm
	var ranks errgroup.Group
	for rank, c := range world {
		ranks.Go(func() (err error) {
			if old[rank], err = c.Dup(ctx); err == nil {
				alone[rank], err = c.Split(ctx, rank, 0)
			}
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	require.NoError(t, old[0].Close())
	engineOf(world[0]).WrapContextIDs()
	fresh, err := alone[0].Dup(ctx)
	require.NoError(t, err)

	// Rank 1 is idle, so it has most likely not read of the close.
	if err := old[1].Do(ctx, comm.Send([]byte{42}, 0, 0)); err != nil {
		require.ErrorIs(t, err, comm.ErrPeerLost)
	}
	var status comm.Status
	require.NoError(t, fresh.Do(ctx, comm.TryProbe[byte](&status, comm.AnyRank, comm.AnyTag)))
	assert.True(t, status.Missing)
}
