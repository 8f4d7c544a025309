package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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
