package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
)

func TestTheCheckPassesOnlyAfterTheCall(t *testing.T) {
	const ranks, root, count = 3, 2, 131
	comms, err := comm.Local(t.Context(), ranks)
	require.NoError(t, err)
	var group errgroup.Group
	for rank, c := range comms {
		group.Go(func() error {
			for _, name := range []string{"allreduce", "reduce", "broadcast", "allgather", "reducescatter", "alltoall", "sendrecv", "halo", "many"} {
				w := newWorkload(rank, ranks, count)
				w.fill()
				needsNothing := name == "reduce" && rank != root || name == "broadcast" && rank == root
				assert.Equal(t, needsNothing, w.isRight(name, root), "before %s on rank %d", name, rank)
				if err := w.operation(t.Context(), c, name)(root); err != nil {
					return err
				}
				assert.True(t, w.isRight(name, root), "after %s on rank %d", name, rank)
			}
			return c.Close()
		})
	}
	require.NoError(t, group.Wait())
}
