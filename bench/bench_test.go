package bench

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
)

func quick(collective string, size int64) Config {
	cfg := DefaultConfig(collective)
	cfg.MinBytes, cfg.MaxBytes, cfg.Iterations, cfg.Warmups = size, size, 1, 0
	return cfg
}

func run(t *testing.T, ranks int, cfg Config, options ...comm.Option) (report *Report, err error) {
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		if r, runErr := Run(ctx, c, cfg, nil); c.Rank() == 0 {
			report, err = r, runErr
		}
		return nil
	}, options...)
	return report, err
}

func TestEveryTypeAndReductionIsRight(t *testing.T) {
	root, roots := long.Pick(1, AllRoots), long.Pick(1, 3)
	for collective, rows := range map[string]int{
		"allreduce": 66 + 48, "reduce": roots * (66 + 48), "reducescatter": 66 + 48, "reducescatterv": 66 + 48, "scan": 52 + 48, "exscan": 52 + 48,
		"broadcast": roots * 14, "gather": roots * 14, "gatherv": roots * 14, "scatter": roots * 14, "scatterv": roots * 14,
		"allgather": 14, "allgatherv": 14, "alltoall": 14, "alltoallv": 14, sendRecv: 14, barrier: 1,
	} {
		cfg := quick(collective, long.Pick[int64](200, 10_000))
		cfg.Types, cfg.Ops, cfg.Root = datatype.All(), Ops(), root
		report, err := run(t, 3, cfg)
		require.NoError(t, err, collective)
		assert.Len(t, report.Rows, rows, collective)

		cfg = quick(collective, 16*period) // so that the inputs repeat within a block
		cfg.Root = AllRoots
		report, err = run(t, 3, cfg)
		require.NoError(t, err, collective)
		assert.Equal(t, collectiveNamed(collective).kind.Rooted(), len(report.Rows) == 3, collective)
	}
}

func TestFewerElementsThanRanks(t *testing.T) {
	for _, collective := range Collectives() {
		for _, ranks := range []int{1, 5} {
			cfg := quick(collective, 0)
			cfg.MaxBytes, cfg.Types, cfg.Root = 16, []datatype.Type{datatype.Int8}, ranks-1
			_, err := run(t, ranks, cfg)
			require.NoError(t, err, "%s on %d ranks", collective, ranks)
		}
	}
}

func TestVariantsOfAReduction(t *testing.T) {
	cfg := quick("scan", 1<<18)
	cfg.Types, cfg.Wide, cfg.Reproducible = []datatype.Type{datatype.Half}, true, true
	report, err := run(t, 2, cfg)
	require.NoError(t, err)
	assert.Equal(t, []any{PlainMemory, true, true, "sum"}, []any{report.Memory, report.Wide, report.Reproducible, report.Rows[0].Op})
	assert.Equal(t, op.Sum.Wide().Reproducible(), cfg.applied(op.Sum))
}

func TestInputsStayExactOnManyRanks(t *testing.T) {
	cfg := quick("allreduce", 400)
	cfg.Types, cfg.Ops = []datatype.Type{datatype.Int8, datatype.BHalf}, long.Pick([]op.Op{op.Avg, op.Prod}, op.Arithmetic())
	_, err := run(t, 140, cfg)
	require.NoError(t, err)
}

func TestColumns(t *testing.T) {
	for collective, want := range map[string]struct {
		columns string
		factor  float64
	}{
		"allreduce":      {"1000 250 float32 sum -1", 1.5},
		"reduce":         {"1000 250 float32 sum 0", 1},
		"broadcast":      {"1000 250 float32 none 0", 1},
		"all_gather":     {"992 62 float32 none -1", 0.75},
		"reducescatter":  {"992 62 float32 sum -1", 0.75},
		"alltoall":       {"992 62 float32 none -1", 0.75},
		"gather":         {"992 62 float32 none 0", 0.75},
		"scatter":        {"992 62 float32 none 0", 0.75},
		"scan":           {"1000 250 float32 sum -1", 1},
		"exscan":         {"1000 250 float32 sum -1", 1},
		"gatherv":        {"1000 250 float32 none 0", 0.75},
		"scatterv":       {"1000 250 float32 none 0", 0.75},
		"allgatherv":     {"1000 250 float32 none -1", 0.75},
		"alltoallv":      {"1000 250 float32 none -1", 0.75},
		"reducescatterv": {"1000 250 float32 sum -1", 0.75},
		sendRecv:         {"1000 250 float32 none -1", 1},
	} {
		report, err := run(t, 4, quick(collective, 1000))
		require.NoError(t, err)
		row := report.Rows[0]
		fields := strings.Fields(row.String())
		require.Len(t, fields, 13)
		assert.Equal(t, want.columns, strings.Join(fields[:5], " "))
		assert.Equal(t, []string{"0", "0"}, []string{fields[8], fields[12]})
		for _, timing := range []Timing{row.OutOfPlace, row.InPlace} {
			assert.InEpsilon(t, float64(row.Size)/timing.Microseconds/1e3, timing.AlgBandwidth, 1e-9)
			assert.InEpsilon(t, want.factor, timing.BusBandwidth/timing.AlgBandwidth, 1e-9)
		}
		assert.InEpsilon(t, (row.OutOfPlace.BusBandwidth+row.InPlace.BusBandwidth)/2, report.AverageBus, 1e-9)
	}
}

func TestACallbackThatDoesNotReturnAbortsTheRun(t *testing.T) {
	for _, leave := range []func(){func() { panic("oops") }, runtime.Goexit} {
		for _, collective := range []string{"allreduce", Sparse} {
			comms, err := comm.Local(t.Context(), 2)
			require.NoError(t, err)
			cfg := quick(collective, 8)
			cfg.MaxBytes = 64
			runWith := func(c *comm.Comm, each func()) (err error) {
				if collective == Sparse {
					_, err = RunSparse(t.Context(), c, cfg, func(SparseRow) { each() })
				} else {
					_, err = Run(t.Context(), c, cfg, func(Row) { each() })
				}
				return err
			}
			var leaving sync.WaitGroup
			leaving.Go(func() {
				defer func() { _ = recover() }()
				_ = runWith(comms[1], leave) // it does not return
			})
			err = runWith(comms[0], func() {})
			leaving.Wait()
			require.ErrorIs(t, err, comm.ErrAborted, collective)
			require.ErrorContains(t, err, "panicked or called runtime.Goexit")
			require.NoError(t, comms[0].Close())
		}
	}
}
