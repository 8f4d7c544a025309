package algo

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/long"
)

// A rank gets one segment in each round. If its sender always has that already, no round is lost to waiting.
func TestACirculantBroadcastNeverWaits(t *testing.T) {
	for ranks := 2; ranks <= long.Pick(200, 1500); ranks++ {
		d := newDistances(ranks)
		phase, gets := len(d)-1, make([][]int, ranks)
		for rank := range gets {
			gets[rank] = d.arrivals(rank)
		}
		for rank := 1; rank < ranks; rank++ {
			var distinct uint
			for round, segment := range gets[rank] {
				distinct |= 1 << ((segment + phase) % phase)
				sender := (rank - d[round] + ranks) % ranks
				has := sender == 0 || slices.Contains(gets[sender][:round], segment) || slices.Contains(gets[sender], segment+phase)
				require.True(t, has, "rank %d of %d, round %d", rank, ranks, round)
			}
			require.Equal(t, uint(1)<<phase-1, distinct, "rank %d of %d", rank, ranks)
		}
	}
}
