package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/base/atomicfile"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/profile/chart"
	"github.com/tutti/tutti/op"
)

// relayFlag tells rank 0, which may be on another host, to send its figure to the command that started the job.
const relayFlag = "relay-plot"

type plotFlags struct {
	path    string
	relayed bool // the command that started this job writes the file
}

func (f *plotFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "plot", "", "draw time and bandwidth against size, a line for each algorithm, in a .svg, .png or .pdf `file`")
	flags.BoolVar(&f.relayed, relayFlag, false, "")
	flags.Lookup(relayFlag).Hidden = true
}

func (f plotFlags) wanted() bool { return f.path != "" }

func (f plotFlags) checkFlags(cfg bench.Config, flags *pflag.FlagSet) error {
	refuse := func(flag, example string) error {
		return fmt.Errorf("--plot draws one type, reduction and root; change %s all to one, as in %[1]s %s", flag, example)
	}
	switch {
	case !flags.Changed("plot"):
		return nil
	case len(cfg.Types) > 1:
		return refuse("-d", "float32")
	case len(cfg.Ops) > 1:
		return refuse("-o", "sum")
	case cfg.Root == bench.AllRoots:
		return refuse("-r", "0")
	}
	if err := chart.CheckName(f.path); err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	return nil
}

func (f plotFlags) checkFile() error {
	if !f.wanted() {
		return nil
	}
	return atomicfile.Check(f.path)
}

func (f plotFlags) deliver(ctx context.Context, c *comm.Comm, figure *chart.Figure) error {
	return onRankZero(ctx, c, func() error {
		if f.relayed {
			return launch.SendResult(ctx, c.Rank(), c.Size(), figure)
		}
		return figure.Save(f.path)
	})
}

// launch runs a job on other hosts, and writes the file on this one. There is a figure even if some results were wrong.
func (f plotFlags) launch(ctx context.Context, job launch.Job) error {
	job.Args = append(job.Args, "--"+relayFlag)
	saveErr := errors.New("the results did not come from rank 0, so there is no plot")
	err := launch.RunWithResults(ctx, job, func(figure chart.Figure) error {
		saveErr = figure.Save(f.path)
		return nil // the job's last output may still be on its way
	})
	return cmp.Or(err, saveErr)
}

// onRankZero runs work on rank 0. If that fails, rank 0 prints why and all ranks fail.
// The others wait for it, since the first rank to exit with an error ends the job.
func onRankZero(ctx context.Context, c *comm.Comm, work func() error) error {
	failures := 0
	if c.Rank() == 0 {
		if err := work(); err != nil {
			printError(err)
			failures++
		}
	}
	failures, err := comm.AllReduceOne(ctx, c, failures, op.Sum)
	if failures > 0 {
		return errReported
	}
	return err
}

// figureOf draws the out-of-place results of runs that differ only in their algorithm.
func figureOf(reports []*bench.Report, transport string) *chart.Figure {
	first := reports[0]
	figure := &chart.Figure{Title: figureTitle(first, transport), Bandwidth: "bus bandwidth"}
	bandwidth := func(t bench.Timing) float64 { return t.BusBandwidth }
	if first.Ranks == 1 { // there is no bus
		figure.Bandwidth, bandwidth = "algorithm bandwidth", func(t bench.Timing) float64 { return t.AlgBandwidth }
	}
	var sweep chart.Sweep
	for _, report := range reports {
		line := chart.Line{Name: report.Algorithm}
		if report.Device != nil {
			line.Name += " (" + report.Device.Path + ")"
		}
		if report.Wrong > 0 {
			line.Name += " (WRONG)"
		}
		for _, row := range report.Rows {
			line.Points = append(line.Points, chart.Point{Bytes: row.Size, Microseconds: row.OutOfPlace.Microseconds, Bandwidth: bandwidth(row.OutOfPlace)})
		}
		sweep.Lines = append(sweep.Lines, line)
	}
	figure.Sweeps = []chart.Sweep{sweep}
	return figure
}

func figureTitle(report *bench.Report, transport string) string {
	row := report.Rows[0]
	parts := []string{fmt.Sprintf("%s: ranks %d, transport %s", report.Collective, report.Ranks, transport)}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(row.Type != "none", row.Type)
	add(row.Op != "none", row.Op)
	add(row.Root >= 0, fmt.Sprint("root ", row.Root))
	add(report.Wide, "wide")
	add(report.Reproducible, "reproducible")
	add(report.Memory != bench.PlainMemory, "memory "+string(report.Memory))
	add(report.Device != nil && report.Device.Fake, "A FAKE GPU")
	return strings.Join(parts, ", ")
}

// sparseFigureOf has a sweep for each number of neighbours, and in that a line for each protocol.
func sparseFigureOf(report *bench.SparseReport, transport string) *chart.Figure {
	figure := &chart.Figure{
		Title:     fmt.Sprintf("sparse exchange: ranks %d, transport %s", report.Ranks, transport),
		Bandwidth: "bandwidth sent by a rank",
	}
	if report.Wrong > 0 {
		figure.Title += ", WRONG RESULTS"
	}
	for _, row := range report.Rows {
		title := fmt.Sprint("neighbours: ", row.Neighbours)
		if n := len(figure.Sweeps); n == 0 || figure.Sweeps[n-1].Title != title {
			figure.Sweeps = append(figure.Sweeps, chart.Sweep{Title: title})
		}
		sweep := &figure.Sweeps[len(figure.Sweeps)-1]
		i := slices.IndexFunc(sweep.Lines, func(l chart.Line) bool { return l.Name == row.Protocol })
		if i < 0 {
			i, sweep.Lines = len(sweep.Lines), append(sweep.Lines, chart.Line{Name: row.Protocol})
		}
		point := chart.Point{Bytes: row.Size, Microseconds: row.Microseconds}
		if row.Microseconds > 0 {
			point.Bandwidth = float64(row.Neighbours) * float64(row.Size) / row.Microseconds / 1e3
		}
		sweep.Lines[i].Points = append(sweep.Lines[i].Points, point)
	}
	return figure
}
