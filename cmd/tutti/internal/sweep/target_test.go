package sweep

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
)

var (
	ranksFlag     = flag.Int("ranks", 4, "processes in BenchmarkTunedAgainstForced")
	budgetFlag    = flag.Duration("budget", time.Minute, "its budget for tuning")
	roundsFlag    = flag.Int("rounds", 21, "how often it then times each algorithm at each point")
	transportFlag = flag.String("transport", "auto", "its transport")
	verdictFlag   = flag.String("verdict", "", "makes this process one of its ranks, and names the file for their result")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *verdictFlag == "" {
		os.Exit(m.Run())
	}
	if err := runRank(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// BenchmarkTunedAgainstForced tunes a job of real processes, and then times all candidates afresh. It reports the share
// of points at which the tuned choice is within 10% of the best, and the same for the default. It prints the misses.
func BenchmarkTunedAgainstForced(b *testing.B) {
	self, err := os.Executable()
	require.NoError(b, err)
	path := filepath.Join(b.TempDir(), "verdict")
	for b.Loop() {
		require.NoError(b, launch.Run(b.Context(), launch.Job{
			Path: self, Ranks: *ranksFlag, Transport: *transportFlag,
			Args: []string{"-verdict=" + path, fmt.Sprint("-budget=", *budgetFlag), fmt.Sprint("-rounds=", *roundsFlag)},
		}))
	}
	verdict, err := os.ReadFile(path)
	require.NoError(b, err)
	var points, tuned, untuned float64
	_, err = fmt.Sscan(string(verdict), &points, &tuned, &untuned)
	require.NoError(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(points, "points")
	b.ReportMetric(100*tuned/points, "%tuned-within-10%")
	b.ReportMetric(100*untuned/points, "%default-within-10%")
}

func runRank(ctx context.Context) (err error) {
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	cfg := Default()
	cfg.Budget = *budgetFlag
	r := newCommWorkload(ctx, c, int(cfg.MaxBytes))
	shape, err := shapeOf(c)
	if err != nil {
		return err
	}
	s := newSweep(cfg, r, shape, io.Discard, func(*tuning.Table) error { return nil })
	if err := s.run(); err != nil {
		return err
	}

	const tolerance = 1.1
	points, tuned, untuned := cfg.points(c.Size()), 0, 0
	for _, p := range points {
		space, err := r.prepare(p)
		if err != nil {
			return err
		}
		candidates := space.Algorithms
		times, err := timeInTurns(r, candidates)
		if err != nil {
			return err
		}
		chosen := max(slices.Index(candidates, algo.Algorithm(ruleFor(s.table(), p.operation, space.Bytes))), 0) // a skipped point has the default
		if lag, best := lagOf(times, chosen); lag <= tolerance {
			tuned++
		} else if c.Rank() == 0 {
			fmt.Printf("%s %s: %s takes %.2fx the time of %s\n", p.operation, p.sizeText(), candidates[chosen], lag, candidates[best])
		}
		if lag, _ := lagOf(times, 0); lag <= tolerance {
			untuned++
		}
	}
	if c.Rank() != 0 {
		return nil
	}
	return os.WriteFile(*verdictFlag, fmt.Appendln(nil, len(points), tuned, untuned), 0o600)
}

// ruleFor returns the algorithm that the table has for a call, if any.
func ruleFor(table *tuning.Table, o tuning.Operation, bytes int) sched.Algorithm {
	for _, r := range table.Sections[0].Rules {
		if r.Operation == o && r.From <= bytes && bytes < r.Below {
			return r.Algorithm
		}
	}
	return sched.Algorithm{}
}

// timeInTurns returns the time of a call for each candidate and round. It shares none of the search's statistics.
func timeInTurns(timer tune.Timer, candidates []algo.Algorithm) ([][]float64, error) {
	const warmUps = 4
	times, calls := make([][]float64, len(candidates)), slices.Repeat([]int{1}, len(candidates))
	for round := range warmUps + *roundsFlag {
		for turn := range candidates {
			i := (turn + round) % len(candidates)
			took, err := timer.Time(sched.Algorithm(candidates[i]), calls[i])
			if err != nil {
				return nil, err
			}
			each := float64(took+1) / float64(calls[i])
			if round >= warmUps {
				times[i] = append(times[i], each)
			}
			calls[i] = min(max(int(float64(time.Millisecond)/each), calls[i]/2, 1), 16*calls[i])
		}
	}
	return times, nil
}

// lagOf returns the largest median, over the rounds, of one candidate's time over another's, and that other.
func lagOf(times [][]float64, chosen int) (lag float64, best int) {
	for i, other := range times {
		ratios := make([]float64, len(other))
		for round := range other {
			ratios[round] = times[chosen][round] / other[round]
		}
		slices.Sort(ratios)
		if ratios[len(ratios)/2] > lag {
			lag, best = ratios[len(ratios)/2], i
		}
	}
	return lag, best
}
