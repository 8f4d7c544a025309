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
	"github.com/spf13/pflag"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/launch"
)

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench COLLECTIVE [flags]",
		Short: "Time a collective over a range of sizes, and check its results",
		Long: `Time a collective over a range of sizes, and check its results.

COLLECTIVE is one of ` + strings.Join(bench.Collectives(), ", ") + `, sparse.
Those that end in v cut the size into uneven blocks, in the proportions 1 : 2 : ... : ranks.
The flags and the table are those of nccl-tests, so -n is iterations. Sizes may end in K, M or G (powers of 1024).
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
		if cmd.Flags().Changed("ranks") || f.hosts.given() {
			return launchBench(cmd, runs, f)
		}
		if unused := f.hosts.changed(); unused != "" {
			return fmt.Errorf("--%s is for a job that bench starts; add --ranks or --host, or leave it out", unused)
		}
		if cmd.Flags().Changed("compress") {
			if err := os.Setenv(jobenv.Compress, zeroOrOne(f.compress)); err != nil {
				return err
			}
		}
		return joinBench(cmd.Context(), cmd.OutOrStdout(), runs, f)
	}
	return cmd
}

// launchBench runs this same command as a job, without the flags that place its ranks.
func launchBench(cmd *cobra.Command, runs benchRuns, f benchFlags) error {
	if err := checkNotARank(); err != nil {
		return err
	}
	job := launch.Job{Ranks: f.ranks, Transport: f.transport}
	if err := f.hosts.place(&job); err != nil {
		return err
	}
	check := runs.base.CheckLocal
	if f.hosts.given() {
		check = runs.base.Check
	}
	// Checked here, so that a mistake is reported once and not by every rank.
	if err := cmp.Or(check(job.Ranks), runs.check(job.Ranks), f.plot.checkFile()); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"bench", runs.base.Collective}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name == "ranks" || f.hosts.own.Lookup(flag.Name) != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice() // its String is in brackets, which Set does not take
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	job.Path, job.Args = self, args
	if f.plot.wanted() && f.hosts.given() {
		return f.plot.launch(cmd.Context(), job)
	}
	return launch.Run(cmd.Context(), job)
}

func joinBench(ctx context.Context, out io.Writer, runs benchRuns, f benchFlags) (err error) {
	transport := cmp.Or(f.transport, os.Getenv(jobenv.Transport), "auto")
	if _, err := jobenv.ParseTransports("--transport", f.transport); err != nil {
		return err
	}
	if err := os.Setenv(jobenv.Transport, transport); err != nil {
		return err
	}
	c, err := comm.Init(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := runs.check(c.Size()); err != nil {
		return err
	}
	if err := f.plot.checkFileOnRankZero(ctx, c); err != nil {
		return err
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
	printer := benchPrinter{table: out, json: io.Discard, transport: transport}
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
