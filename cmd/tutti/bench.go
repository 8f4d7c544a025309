package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/transport/gpu"
)

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench COLLECTIVE [flags]",
		Short: "Time a collective over a range of sizes, and check its results",
		Long: `Time a collective over a range of sizes, and check its results.

COLLECTIVE is one of ` + strings.Join(bench.Collectives(), ", ") + `, sparse.
Those that end in v cut the size into uneven blocks, in the proportions 1 : 2 : ... : ranks.
The flags and the table are those of nccl-tests, so -n is iterations. Its flags that are not listed here are taken at their defaults.
Sizes may end in K, M or G (powers of 1024).
With --ranks, --host or --hostfile the command starts a job of its own; without, it is one rank of the job that started it.
With --plot and no --algo, it measures auto and every algorithm that can do the call.

In sparse, each rank sends a message to a few others, who do not know that it is coming. The size is that of one message,
and by default -e is 32K and -f is 8. Each protocol is compared with dense: an alltoall of the counts, and then an alltoallv.`,
		Example: `  tutti bench allreduce --ranks 4 -b 8 -e 64M -f 2
  tutti bench allreduce --hostfile hosts --compress
  tutti bench allreduce --ranks 8 --require-gpu
  tutti bench scan --ranks 4 -d int64 -o xor
  tutti bench broadcast --ranks 8 --algo pipelined,radix=3,segment=32768
  tutti bench allreduce --ranks 4 --plot allreduce.svg
  tutti bench sparse --ranks 32 --neighbours 1,6,26 --protocol dense,nbx,bruck,radix=4
  tutti run -n 4 tutti bench allgather --algo ring --json`,
	}
	var f benchFlags
	f.register(cmd.Flags())
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if slices.Contains(os.Args, "-np") {
			return errors.New("bench has no -np, since -n is iterations; give --ranks")
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one collective from %v, as in 'tutti bench allreduce --ranks 4'", append(bench.Collectives(), bench.Sparse))
		}
		cfg, err := f.config(args[0], cmd.Flags())
		if err != nil {
			return err
		}
		if err := f.plot.checkFlags(cfg, cmd.Flags()); err != nil {
			return err
		}
		runs, err := newBenchRuns(cfg, f)
		if err != nil {
			return err
		}
		if f.startsJob() {
			return launchBench(cmd.Context(), runs, f)
		}
		c, err := f.joinJob(cmd)
		if err != nil {
			return err
		}
		return benchOn(cmd.Context(), c, cmd.OutOrStdout(), runs, f)
	}
	return cmd
}

func launchBench(ctx context.Context, runs benchRuns, f benchFlags) error {
	job, err := f.ownJob("bench", runs.base.Collective)
	if err != nil {
		return err
	}
	check := runs.base.CheckLocal
	if f.hasHosts() {
		check = runs.base.Check
	}
	// Checked here, so that a mistake is reported once and not by every rank.
	if err := cmp.Or(check(job.Ranks), runs.check(job.Ranks), f.plot.checkFile()); err != nil {
		return err
	}
	if f.plot.wanted() && f.hasHosts() {
		return f.plot.launch(ctx, job)
	}
	return launch.Run(ctx, job)
}

// benchOn is one rank's part of the benchmark. It closes c.
func benchOn(ctx context.Context, c *comm.Comm, out io.Writer, runs benchRuns, f benchFlags) (err error) {
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := runs.check(c.Size()); err != nil {
		return err
	}
	if f.plot.wanted() && !f.plot.relayed {
		if err := onRankZero(ctx, c, f.plot.checkFile); err != nil {
			return err
		}
	}

	if f.onDevice() {
		dev, openErr := openDevice(ctx, c, f.requireGPU)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, dev.Close()) }()
		runs.base.Device = dev
	}

	if c.Rank() != 0 {
		out = io.Discard
	}
	printer := benchPrinter{table: out, json: io.Discard, transport: f.Transport}
	if f.json {
		printer.table, printer.json = io.Discard, out
	}
	run := printer.run
	if runs.base.Collective == bench.Sparse {
		run = printer.runSparse
	}
	figure, err := run(ctx, c, runs)
	if figure == nil || !f.plot.wanted() {
		return err
	}
	return errors.Join(err, f.plot.deliver(ctx, c, figure))
}

// openDevice has rank 0 alone report that there is no GPU or no such path, since all ranks learn the same.
func openDevice(ctx context.Context, c *comm.Comm, requireGPU bool) (*gpu.Device, error) {
	dev, err := gpu.Open(ctx, c, gpu.WithRequireGPU(requireGPU))
	if !errors.Is(err, gpu.ErrUnavailable) {
		return dev, err
	}
	if c.Rank() == 0 {
		printError(err)
	}
	// The first rank to exit ends the job, which must not be before rank 0 has printed the error.
	_ = c.Do(ctx, comm.Barrier())
	return nil, errReported
}
