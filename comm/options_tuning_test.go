package comm_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// doubleBinaryBroadcasts returns a file that chooses them for so many ranks on one host.
func doubleBinaryBroadcasts(t *testing.T, ranks int) string {
	var table tuning.Table
	for kind := range 4 {
		table.Sections = append(table.Sections, tuning.Section{
			Shape: tuning.Shape{Ranks: ranks, Hosts: 1, Shared: kind&1 != 0, Oversubscribed: kind&2 != 0},
			Rules: []tuning.Rule{{Operation: tuning.Operation{Collective: sched.Broadcast}, Below: 1 << 20, Algorithm: sched.Algorithm(algo.DoubleBinary)}},
		})
	}
	path := filepath.Join(t.TempDir(), "tuning.txt")
	require.NoError(t, os.WriteFile(path, table.Text(), 0o600))
	return path
}

func TestRankZerosTuningRules(t *testing.T) {
	const ranks = 6
	for name, k := range map[string]struct {
		first, others string
		tuned         bool
		warnings      int
	}{
		"its file":      {doubleBinaryBroadcasts(t, ranks), "/no/such/file", true, 0},
		"no file":       {"", doubleBinaryBroadcasts(t, ranks), false, 0},
		"another shape": {doubleBinaryBroadcasts(t, ranks+1), "", false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var book logbook
			core, logs := observer.New(zap.WarnLevel)
			options := make([][]comm.Option, ranks)
			for rank := range options {
				options[rank] = []comm.Option{book.option(), comm.WithLogger(zap.New(core)), comm.WithTuning(k.others)}
			}
			options[0][2] = comm.WithTuning(k.first)
			comms, err := join(t, newJobID(t), options...)
			require.NoError(t, err)
			require.Equal(t, make([]error, ranks), onAll(t.Context(), comms, func(int) comm.Call { return comm.Broadcast([]byte{0}, 0) }))
			for rank := range ranks {
				require.Len(t, book.of(rank), 1)
				assert.Equal(t, k.tuned, book.of(rank)[0].Algorithm == "doublebinary")
			}
			assert.Equal(t, k.warnings, logs.FilterMessageSnippet("another shape").Len())
		})
	}
}

func TestADamagedTuningFileFailsEveryRank(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tuning.txt")
	require.NoError(t, os.WriteFile(path, []byte("tutti tuning 1\n\nnonsense\n"), 0o600))
	_, err := comm.Local(t.Context(), 2, comm.WithTuning(path))
	for _, err := range append(joinErrors(t, []comm.Option{comm.WithTuning(path)}, nil, nil), err) {
		requireError(t, err, comm.ErrInvalid, comm.NoRank, path+":3:")
	}
}
