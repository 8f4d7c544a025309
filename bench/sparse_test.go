package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

func runSparse(t *testing.T, ranks int, cfg Config, options ...comm.Option) (*SparseReport, error) {
	reports, errs := make([]*SparseReport, ranks), make([]error, ranks)
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		reports[c.Rank()], errs[c.Rank()] = RunSparse(ctx, c, cfg, nil)
		return nil
	}, options...)
	assert.Equal(t, slices.Repeat(reports[:1], ranks), reports)
	return reports[0], errs[0]
}

func TestSparseHasARowForEachCombination(t *testing.T) {
	cfg := quick(Sparse, 0)
	cfg.MaxBytes, cfg.StepFactor, cfg.StepBytes, cfg.Neighbours = 1500, 1, 1500, []int{0, 2, 4}
	report, err := runSparse(t, 5, cfg)
	require.NoError(t, err)
	var want, got []string
	for _, group := range []string{"0 0", "0 1500", "2 0", "2 1500", "4 0", "4 1500"} {
		want = append(want, group+" dense 0", group+" auto 0")
		for _, a := range algo.For(Sparse) {
			want = append(want, fmt.Sprint(group, " ", a, " 0"))
		}
	}
	var baseline float64
	for _, row := range report.Rows {
		fields := strings.Fields(row.String())
		got = append(got, strings.Join(slices.Delete(fields, 3, 5), " "))
		if row.Protocol == "dense" {
			baseline = row.Microseconds
		}
		assert.InEpsilon(t, baseline/row.Microseconds, *row.SpeedUp, 1e-9)
	}
	assert.Equal(t, want, got)
	assert.Equal(t, "# Wrong messages : 0 OK", report.Summary())
}

func TestSparseWithNoBaselineOrCheck(t *testing.T) {
	for ranks, neighbours := range map[int]int{1: 0, 3: 2, 8: 6} {
		cfg := quick(Sparse, 8)
		cfg.Protocols, cfg.Checks = []string{"NBX", "nbx"}, 0
		report, err := runSparse(t, ranks, cfg)
		require.NoError(t, err)
		require.Len(t, report.Rows, 1)
		assert.Regexp(t, fmt.Sprintf(`^ +%d +8 +nbx +[\d.]+ +N/A +N/A$`, neighbours), report.Rows[0].String())
	}
}

func TestProtocolsTakeTurnsAfterAllHaveWarmedUp(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		var calls string
		logged := func(name string) trial {
			return trial{reset: func(context.Context) error { return nil }, call: func(context.Context) error { calls += name; return nil }}
		}
		_, err := timeInTurns(ctx, c, Config{Iterations: 2}, []trial{logged("a"), logged("b")})
		assert.Regexp(t, `^ab(aabb|bbaa){5}$`, calls)
		return err
	})
}

func TestABadSparseConfigSaysWhatToChange(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"--neighbours from 0 to 3":        func(c *Config) { c.Neighbours = []int{1, 4} },
		"cannot have -1 neighbours":       func(c *Config) { c.Neighbours = []int{-1} },
		`"ring" is not a sparse protocol`: func(c *Config) { c.Protocols = []string{"all", "ring"} },
		"dense takes no parameters":       func(c *Config) { c.Protocols = []string{"dense,radix=2"} },
		"alltoall takes no radix":         func(c *Config) { c.Protocols = []string{"alltoall,radix=2"} },
		"set Protocols":                   func(c *Config) { c.Algorithm = algo.Bruck },
		"lower -e or --neighbours":        func(c *Config) { c.MaxBytes = 1 << 62 },
		"give -n at least 1":              func(c *Config) { c.Iterations = 0 },
		"leave out --neighbours":          func(c *Config) { c.Collective, c.Neighbours = "alltoall", []int{1} },
		"give --algo in place of":         func(c *Config) { c.Collective, c.Protocols = "alltoall", []string{"bruck"} },
	} {
		cfg := DefaultConfig(Sparse)
		require.NoError(t, cfg.CheckLocal(4))
		spoil(&cfg)
		require.ErrorContains(t, cfg.Check(4), want)
	}
	_, err := run(t, 1, DefaultConfig(Sparse))
	require.ErrorContains(t, err, "call RunSparse")
	_, err = runSparse(t, 1, DefaultConfig("allreduce"))
	require.ErrorContains(t, err, "call Run")
}
