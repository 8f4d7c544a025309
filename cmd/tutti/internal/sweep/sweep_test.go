package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

// A fakeWorkload is a machine on which flat is best for short blocks, and pairwise for long ones.
type fakeWorkload struct {
	ranks int
	point point
	now   time.Duration
	wins  func(point) bool // if set, it says where that holds; elsewhere the two are slow
}

func (r *fakeWorkload) prepare(p point) (comm.TuningSpace, error) {
	r.point = p
	space := comm.TuningSpace{Bytes: p.block}
	candidates, err := tune.Candidates(sched.Query{Collective: p.operation.Collective, Ranks: r.ranks, Bytes: p.block, Shared: true}, 64<<10)
	for _, a := range candidates {
		space.Algorithms = append(space.Algorithms, algo.Algorithm(a))
	}
	return space, err
}

func (r *fakeWorkload) Time(a sched.Algorithm, calls int) (time.Duration, error) {
	each := time.Duration(r.ranks * (2000 + r.point.size/4))
	if short := r.point.block < 4<<10; short && a == sched.Algorithm(algo.Flat) || !short && a == sched.Algorithm(algo.Pairwise) {
		each /= 2
		if r.wins != nil && !r.wins(r.point) {
			each *= 3
		}
	}
	took := each * time.Duration(calls)
	r.now += took + time.Duration(r.ranks)*2*time.Microsecond
	return took, nil
}

func (r *fakeWorkload) Elapsed() time.Duration { return r.now }

type fakeRun struct {
	*sweep
	out   strings.Builder
	saved []*tuning.Table
}

func newFakeRun(cfg Config, ranks int) *fakeRun {
	r := &fakeRun{}
	r.sweep = newSweep(cfg, &fakeWorkload{ranks: ranks}, tuning.Shape{Ranks: ranks, Hosts: 1}, &r.out, func(t *tuning.Table) error {
		r.saved = append(r.saved, t)
		return nil
	})
	return r
}

func only(t *testing.T, names ...string) Config {
	cfg := Default()
	var err error
	cfg.Operations, err = ParseOperations(names)
	require.NoError(t, err)
	return cfg
}

func rulesOf(table *tuning.Table) (rules []string) {
	for _, r := range table.Sections[0].Rules {
		rules = append(rules, fmt.Sprint(r.Operation, " ", tuning.FormatSize(r.From), " ", tuning.FormatSize(r.Below), " ", r.Algorithm, " ", r.Beside))
	}
	return rules
}

func TestMergesEqualNeighboursAndSavesAfterEachSize(t *testing.T) {
	r := newFakeRun(only(t, "allreduce", "barrier", "alltoall", "Barrier"), 4)
	require.NoError(t, r.run())
	require.Len(t, r.saved, 12)
	assert.Equal(t, "allreduce 0 16 flat # 2.00x the default's speed", rulesOf(r.saved[0])[0])
	assert.Equal(t, []string{
		"allreduce 0 2049 flat # 2.00x the default's speed",
		"allreduce 2049 4K untuned # the default",
		"allreduce 4K 16777217 pairwise # 2.00x the default's speed",
		"allreduce 16777217 32M untuned # the default",
		"barrier 0 max flat # 2.00x the default's speed",
		"alltoall 0 8M untuned # the default",
	}, rulesOf(r.saved[11]))
	assert.Regexp(t, `Tuned 25 of 25 calls in .*s\. Gain over the defaults: 1\.43x \(geometric mean\), and at best 2\.00x`, r.out.String())
	assert.NotContains(t, r.out.String(), "Skipped")
}

func TestARuleCoversOnlyCallsOnWhichItsAlgorithmHeld(t *testing.T) {
	cfg := only(t, "allreduce", "gather")
	cfg.MinBytes, cfg.MaxBytes = 128, 2048
	r := newFakeRun(cfg, 4)
	r.workload.(*fakeWorkload).wins = func(p point) bool { return !p.rotating && p.size != 256 }
	require.NoError(t, r.run())
	assert.Equal(t, []string{
		"allreduce 64 129 flat # 2.00x the default's speed",
		"allreduce 129 512 untuned # the default",
		"allreduce 512 2049 flat # 2.00x the default's speed",
		"allreduce 2049 4K untuned # the default",
		"gather 16 1K untuned # the default",
	}, rulesOf(r.table()))
}

func TestAWinnerThatDoesNotWinAgainAtTheEndIsDropped(t *testing.T) {
	r := newFakeRun(only(t, "barrier"), 4)
	r.workload.(*fakeWorkload).wins = func(point) bool { return len(r.saved) == 0 }
	require.NoError(t, r.run())
	require.Len(t, r.saved, 2)
	assert.Equal(t, []string{"barrier 0 max untuned # the default"}, rulesOf(r.saved[1]))
	assert.Contains(t, r.out.String(), "flat did not win again at barrier,")
}

func TestKeepsToTheBudgetAndSaysWhatItSkipped(t *testing.T) {
	for _, ranks := range []int{2, 5, 64} {
		for _, budget := range []time.Duration{50 * time.Millisecond, time.Second, 5 * time.Second} {
			cfg := Default()
			cfg.Budget = budget
			r := newFakeRun(cfg, ranks)
			require.NoError(t, r.run())
			assert.LessOrEqual(t, r.workload.Elapsed(), budget+budget/50, "%d ranks", ranks)
			assert.Equal(t, len(r.outcomes) < len(cfg.points(ranks)), strings.Contains(r.out.String(), "Skipped"), "%d ranks in %s", ranks, budget)
			if len(r.skipped) > 0 {
				assert.Greater(t, r.workload.Elapsed(), budget/4, "%d ranks skipped with time to spare", ranks)
			}
		}
	}
}

func TestPruningKeepsTheWinnerOfTheSizeBefore(t *testing.T) {
	cfg := only(t, "allreduce")
	cfg.MinBytes, cfg.Budget = 8<<10, 2*time.Second
	r := newFakeRun(cfg, 4)
	require.NoError(t, r.run())
	last := r.outcomes[len(r.outcomes)-1]
	assert.Equal(t, 16<<20, last.size)
	assert.Less(t, len(last.Timings), 8)
	assert.Equal(t, sched.Algorithm(algo.Pairwise), last.Best)
}

func TestFailsIfNothingFitsOrSavingDoes(t *testing.T) {
	cfg := Default()
	cfg.Budget = time.Millisecond
	r := newFakeRun(cfg, 4)
	require.ErrorContains(t, r.run(), "give a longer --budget")
	assert.Empty(t, r.saved)

	full := errors.New("full")
	r = newFakeRun(Default(), 4)
	r.save = func(*tuning.Table) error { return full }
	require.ErrorIs(t, r.run(), full)
	assert.Len(t, r.outcomes, len(r.Operations))
}

func TestEveryCandidateOfEveryCollectiveRunsOnRealRanks(t *testing.T) {
	cfg := Config{MinBytes: 1, MaxBytes: 20000}
	cfg.Operations = slices.DeleteFunc(tuning.Operations(), func(o tuning.Operation) bool { return o.Collective.Sparse() })
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		r := newCommWorkload(ctx, c, int(cfg.MaxBytes))
		for _, p := range cfg.points(c.Size()) {
			p.rotating = p.operation.Collective.Rooted()
			space, err := r.prepare(p)
			for i := 0; err == nil && i < len(space.Algorithms); i++ {
				_, err = r.Time(sched.Algorithm(space.Algorithms[i]), 2)
			}
			if err != nil {
				return fmt.Errorf("%+v: %w", p, err)
			}
		}
		return nil
	})
}

func TestOnlyRank0Saves(t *testing.T) {
	cfg := only(t, "alltoallv") // which has one algorithm, and so is soon done
	saves := make([]int, 2)
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		return Run(ctx, c, cfg, io.Discard, func(*tuning.Table) error {
			saves[c.Rank()]++
			return nil
		})
	})
	assert.Equal(t, []int{1, 0}, saves)
}
