package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

func TestRanksAgreeOnWhoSendsToWhom(t *testing.T) {
	const ranks, neighbours = 40, 6
	senders, awaited := make([][]int, ranks), make([][]int, ranks)
	inDegrees := map[int]bool{}
	for rank := range ranks {
		mine := newTraffic(rank, ranks, neighbours, 0)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(mine.to))), neighbours)
		assert.NotContains(t, mine.to, rank)
		for _, receiver := range mine.to {
			senders[receiver] = append(senders[receiver], rank)
		}
		awaited[rank], inDegrees[len(mine.from)] = mine.from, true
	}
	assert.Equal(t, senders, awaited)
	assert.Greater(t, len(inDegrees), 3)
}

func TestCorruptSparseMessagesAreCaught(t *testing.T) {
	cfg := quick(Sparse, 8000)
	report, err := runSparse(t, 2, cfg, corruptingTransport())
	require.ErrorIs(t, err, ErrWrong)
	for _, row := range report.Rows {
		assert.EqualValues(t, 2, *row.Wrong, row.Protocol)
	}
	assert.Contains(t, report.Summary(), "FAILED")
}

func TestEveryFaultInAnInboxIsCaught(t *testing.T) {
	type inbox = comm.Inbox[byte]
	commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
		mine := newTraffic(c.Rank(), c.Size(), 3, 16)
		for _, fault := range []struct {
			name  string
			wrong int64
			spoil func(*inbox)
		}{
			{"none", 0, func(*inbox) {}},
			{"missing", 1, func(in *inbox) { in.Sources, in.Parts = in.Sources[:2], in.Parts[:2] }},
			{"surplus", 1, func(in *inbox) { in.Sources, in.Parts = append(in.Sources, 3), append(in.Parts, nil) }},
			{"source", 1, func(in *inbox) { in.Sources[0] = c.Rank() }},
			{"order", 2, func(in *inbox) { slices.Reverse(in.Sources); slices.Reverse(in.Parts) }},
			{"another's contents", 1, func(in *inbox) { copy(in.Parts[0], in.Parts[1]) }},
			{"length", 1, func(in *inbox) { in.Parts[1] = in.Parts[1][:15] }},
			{"last byte", 1, func(in *inbox) { in.Parts[2][15]++ }},
			{"data", 1, func(in *inbox) { in.Data = append(in.Data, 0) }},
			{"stale", 3, func(*inbox) { mine.generation++ }},
		} {
			var in inbox
			spoilt := mine.trial(&in, func(ctx context.Context) error {
				err := c.Do(ctx, in.Exchange(mine.to, mine.parts))
				fault.spoil(&in)
				return err
			})
			wrong, err := countWrong(ctx, c, 1, spoilt)
			if err != nil {
				return err
			}
			assert.Equal(t, 4*fault.wrong, wrong, fault.name)
		}
		return nil
	})
}
