package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/profile/chart"
)

// A benchPrinter runs a benchmark, and writes the table as the rows come and the JSON at the end.
type benchPrinter struct {
	table, json io.Writer
	transport   string
}

var whoseTimes = map[bench.Average]string{
	bench.MeanOfRanks: "and ranks", bench.RankZero: "on rank 0", bench.FastestRank: "on the fastest rank", bench.SlowestRank: "on the slowest rank",
}

// run measures each algorithm in turn. It returns a figure if all runs finished, even with wrong results.
func (p benchPrinter) run(ctx context.Context, c *comm.Comm, runs benchRuns) (*chart.Figure, error) {
	type object struct {
		Transport string `json:"transport"`
		*bench.Report
	}
	var reports []*bench.Report
	var objects []object
	var wrong error
	for i, cfg := range runs.configs(c.Size()) {
		if i > 0 {
			fmt.Fprintln(p.table, "#")
		}
		report, err := p.runOne(ctx, c, cfg)
		if err != nil && runs.compares() {
			err = fmt.Errorf("algorithm %s: %w", cfg.Algorithm, err)
		}
		if report == nil {
			return nil, errors.Join(wrong, err)
		}
		fmt.Fprintln(p.table, report.Summary())
		reports, objects, wrong = append(reports, report), append(objects, object{p.transport, report}), errors.Join(wrong, err)
	}
	var value any = objects[0]
	if runs.compares() {
		value = objects
	}
	return figureOf(reports, p.transport), errors.Join(wrong, printJSON(p.json, value))
}

func (p benchPrinter) runOne(ctx context.Context, c *comm.Comm, cfg bench.Config) (*bench.Report, error) {
	route, err := bench.RouteOf(ctx, c, cfg)
	if err != nil {
		return nil, err
	}
	memory := bench.PlainMemory
	if route != nil {
		memory = bench.DeviceMemory
	}
	fmt.Fprintf(p.table, "# tutti bench %s: ranks %d, transport %s, algorithm %s, kernels %s\n",
		cfg.Collective, c.Size(), p.transport, cfg.Algorithm, kernel.Name())
	fmt.Fprintf(p.table, "# memory %s, wide %t, reproducible %t\n", memory, cfg.Wide, cfg.Reproducible)
	if route != nil {
		fmt.Fprintln(p.table, route.Heading())
	}
	fmt.Fprintf(p.table, "# at each size: %d warm-up, %d timed and %d checked calls; times are means over calls %s\n",
		cfg.Warmups, cfg.Iterations, cfg.Checks, whoseTimes[cfg.Average])
	if cfg.Aggregate > 1 || cfg.Blocking || cfg.Unalign > 0 {
		fmt.Fprintf(p.table, "# calls in groups of %d, barrier after each group %t, buffers unaligned by %d elements\n", cfg.Aggregate, cfg.Blocking, cfg.Unalign)
	}
	p.printHeading(c.Size(), bench.Heading())
	return bench.Run(ctx, c, cfg, func(row bench.Row) { fmt.Fprintln(p.table, row) })
}

func (p benchPrinter) runSparse(ctx context.Context, c *comm.Comm, runs benchRuns) (*chart.Figure, error) {
	cfg := runs.base
	fmt.Fprintf(p.table, "# tutti bench sparse: ranks %d, transport %s\n", c.Size(), p.transport)
	fmt.Fprintf(p.table, "# in each row: %d warm-up calls, batches of %d timed, and %d checked; times are the slowest rank's, in the median batch\n",
		max(cfg.Warmups, 1), cfg.Iterations, cfg.Checks)
	fmt.Fprintln(p.table, "# speed-up is over the protocol dense: an alltoall of the counts, and then an alltoallv")
	p.printHeading(c.Size(), bench.SparseHeading())
	report, err := bench.RunSparse(ctx, c, cfg, func(row bench.SparseRow) { fmt.Fprintln(p.table, row) })
	if report == nil {
		return nil, err
	}
	fmt.Fprintln(p.table, report.Summary())
	return sparseFigureOf(report, p.transport), errors.Join(err, printJSON(p.json, struct {
		Transport  string `json:"transport"`
		Collective string `json:"collective"`
		*bench.SparseReport
	}{p.transport, bench.Sparse, report}))
}

func (p benchPrinter) printHeading(ranks int, heading string) {
	if ranks == 1 {
		fmt.Fprintln(p.table, "# one rank sends nothing: give --ranks for more")
	}
	fmt.Fprintf(p.table, "#\n%s\n", heading)
}
