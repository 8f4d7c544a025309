package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

// lossesOn returns the losses that a job prints.
func lossesOn(t *testing.T, ranks int) (losses []float64) {
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error { return train(ctx, c, 120, 240, &out) })
	for line := range strings.Lines(out.String()) {
		var step int
		var loss float64
		_, err := fmt.Sscanf(line, "step %d loss %f", &step, &loss)
		require.NoError(t, err, line)
		losses = append(losses, loss)
	}
	require.Len(t, losses, 7)
	return losses
}

func TestFourRanksReachTheLossOfOneProcess(t *testing.T) {
	one, four := lossesOn(t, 1), lossesOn(t, 4)
	assert.Less(t, one[6], one[0]/10, "the model must learn")
	assert.InEpsilonSlice(t, one, four, 0.002)
}

func TestABatchThatTheRanksCannotShareIsRefused(t *testing.T) {
	commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
		assert.ErrorContains(t, train(ctx, c, 1, 30, io.Discard), "a multiple of the 4 ranks")
		return nil
	})
}
