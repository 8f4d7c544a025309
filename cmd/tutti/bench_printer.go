package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/kernel"
)

// A benchPrinter runs a benchmark, and writes the table as the rows come and the JSON at the end.
type benchPrinter struct {
	table, json io.Writer
	transport   string
}

func (p benchPrinter) run(ctx context.Context, c *comm.Comm, cfg bench.Config) error {
	route, err := bench.RouteOf(ctx, c, cfg)
	if err != nil {
		return err
	}
	memory := cfg.Memory
	if route != nil {
		memory = bench.DeviceMemory
	}
	fmt.Fprintf(p.table, "# tutti bench %s: ranks %d, transport %s, algorithm %s, kernels %s\n",
		cfg.Collective, c.Size(), p.transport, cfg.Algorithm, kernel.Name())
	fmt.Fprintf(p.table, "# memory %s, wide %t, reproducible %t\n", memory, cfg.Wide, cfg.Reproducible)
	if route != nil {
		fmt.Fprintln(p.table, route.Heading())
	}
	fmt.Fprintf(p.table, "# at each size: %d warm-up, %d timed and %d checked calls; times are means over calls and ranks\n",
		cfg.Warmups, cfg.Iterations, cfg.Checks)
	p.printHeading(c.Size(), bench.Heading())
	report, err := bench.Run(ctx, c, cfg, func(row bench.Row) { fmt.Fprintln(p.table, row) })
	if report == nil {
		return err
	}
	return errors.Join(err, p.printEnd(report.Summary(), struct {
		Transport string `json:"transport"`
		*bench.Report
	}{p.transport, report}))
}

func (p benchPrinter) runSparse(ctx context.Context, c *comm.Comm, cfg bench.Config) error {
	fmt.Fprintf(p.table, "# tutti bench sparse: ranks %d, transport %s\n", c.Size(), p.transport)
	fmt.Fprintf(p.table, "# in each row: %d warm-up calls, batches of %d timed, and %d checked; times are the slowest rank's, in the median batch\n",
		max(cfg.Warmups, 1), cfg.Iterations, cfg.Checks)
	fmt.Fprintln(p.table, "# speed-up is over the protocol dense: an alltoall of the counts, and then an alltoallv")
	p.printHeading(c.Size(), bench.SparseHeading())
	report, err := bench.RunSparse(ctx, c, cfg, func(row bench.SparseRow) { fmt.Fprintln(p.table, row) })
	if report == nil {
		return err
	}
	return errors.Join(err, p.printEnd(report.Summary(), struct {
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

func (p benchPrinter) printEnd(summary string, report any) error {
	fmt.Fprintln(p.table, summary)
	encoder := json.NewEncoder(p.json)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
