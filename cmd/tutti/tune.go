package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tutti/tutti/cmd/tutti/internal/sweep"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/base/units"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/launch"
)

type tuneFlags struct {
	jobFlags
	sweep.Config
	collectives []string
	output      string
	relay       bool
}

func (f *tuneFlags) register(flags *pflag.FlagSet) {
	f.Config, flags.SortFlags = sweep.Default(), false
	flags.StringVarP(&f.output, "output", "o", "", "the tuning `file` to write, or to add to")
	flags.IntVarP(&f.Ranks, "ranks", "n", 0, "start this many ranks; with hosts, all their slots by default")
	flags.DurationVar(&f.Budget, "budget", f.Budget, "how long to measure, such as 30s or 5m")
	flags.StringSliceVarP(&f.collectives, "collectives", "c", nil, "a `list` of those to tune (default all with even blocks)")
	flags.VarP((*units.Flag)(&f.MinBytes), "minbytes", "b", "the first size")
	flags.VarP((*units.Flag)(&f.MaxBytes), "maxbytes", "e", "the last size")
	f.registerLinks(flags)
	f.registerHosts(flags)
	flags.BoolVar(&f.relay, "relay", false, "send the results to the command that started the job")
	flags.Lookup("relay").Hidden = true
}

func newTuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune -o FILE [flags]",
		Short: "Find the fastest algorithms for this machine, and write them to a file",
		Long: `Find the fastest algorithms for this machine, and write them to a file.

It times the algorithms of each collective, with their radixes and segments, at sizes that rise by factors of 4.
A size is that of the longer buffer, as in tutti bench, and may end in K, M or G. What does not fit in the budget is skipped.
The file is written after each size. One that exists keeps its rules for other jobs, collectives and sizes.

The choices hold for jobs with the same numbers of ranks and hosts and the same kind of links, so tune as you will run.
With --ranks, --host or --hostfile the command starts a job of its own, and writes the file on this machine.
Without, it is one rank of the job that started it, and rank 0 writes the file.`,
		Example: `  tutti tune --ranks 4 --budget 60s -o my.tuning
  tutti run -n 4 --tuning my.tuning ./cmd/app
  tutti tune --ranks 8 -c allreduce,allgatherv -b 1K -e 256M -o my.tuning
  tutti tune --hostfile hosts --budget 5m -o cluster.tuning
  mpirun -np 16 tutti tune -o cluster.tuning`,
	}
	var f tuneFlags
	f.register(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.check(cmd.Flags(), args); err != nil {
			return err
		}
		// The variable may name the very file that is yet to be made, and tuning starts from the defaults anyway.
		if err := os.Unsetenv(jobenv.Tuning); err != nil {
			return err
		}
		if f.startsJob() {
			return launchTune(cmd.Context(), cmd.OutOrStdout(), f)
		}
		return joinTune(cmd, f)
	}
	return cmd
}

func (f *tuneFlags) check(flags *pflag.FlagSet, args []string) (err error) {
	if len(args) > 0 {
		return fmt.Errorf("tune takes only flags, and not %q; name collectives with -c and the file with -o", args[0])
	}
	if f.output == "" && !f.relay {
		return errors.New("no file to write; name one, as in 'tutti tune --ranks 4 -o my.tuning'")
	}
	if flags.Changed("collectives") {
		if f.Operations, err = sweep.ParseOperations(f.collectives); err != nil {
			return err
		}
	}
	if !flags.Changed("maxbytes") {
		f.MaxBytes = max(f.MaxBytes, f.MinBytes)
	}
	return f.Check(1)
}

func joinTune(cmd *cobra.Command, f tuneFlags) error {
	c, err := f.joinJob(cmd)
	if err != nil {
		return err
	}
	if c.Size() == 1 {
		return errors.Join(errors.New("one rank has no algorithms to choose from; give --ranks or --host, or start tutti tune with a launcher"), c.Close())
	}
	err = tuneOn(cmd.Context(), c, cmd.OutOrStdout(), f)
	if errors.Is(err, sweep.ErrTooShort) { // an abort would make each rank that has yet to close log a warning
		return errors.Join(err, c.Close())
	}
	if err == nil {
		if err = c.Close(); err == nil {
			return nil
		}
	}
	// Only the rank that fails first prints why. It does so before it aborts, since the others' exits may end the job.
	if !errors.Is(err, comm.ErrAborted) {
		printError(err)
	}
	c.Abort(err)
	return errReported
}

func tuneOn(ctx context.Context, c *comm.Comm, out io.Writer, f tuneFlags) error {
	if f.relay {
		return sweep.Run(ctx, c, f.Config, out, func(table *tuning.Table) error {
			return launch.SendResult(ctx, c.Rank(), c.Size(), tuneResult{table.Text()})
		})
	}
	if c.Rank() == 0 {
		if err := tuning.CheckSave(f.output); err != nil {
			return err
		}
	}
	err := sweep.Run(ctx, c, f.Config, out, func(table *tuning.Table) error { return tuning.Save(f.output, table, nil) })
	if err == nil && c.Rank() == 0 {
		printWrote(out, f.output)
	}
	return err
}

func printWrote(out io.Writer, path string) {
	fmt.Fprintf(out, "Wrote %s. Load it with 'tutti run --tuning %[1]s', or set TUTTI_TUNING to its path.\n", path)
}

// A tuneResult is all that rank 0 knows after a size.
type tuneResult struct{ File []byte }

// launchTune runs the sweep as a job, and saves each table that its rank 0 sends.
func launchTune(ctx context.Context, out io.Writer, f tuneFlags) error {
	job, err := f.ownJob("tune", "--relay")
	// Checked here, so that a mistake is reported once and not by every rank.
	switch {
	case err != nil:
		return err
	case job.Ranks == 1:
		return errors.New("one rank has no algorithms to choose from; give --ranks 2 or more")
	case !f.hasHosts():
		err = f.Check(job.Ranks)
	}
	if err := cmp.Or(err, tuning.CheckSave(f.output)); err != nil {
		return err
	}
	saved := false
	err = launch.RunWithResults(ctx, job, func(result tuneResult) error {
		table, err := tuning.Parse("the job's results", result.File)
		if err == nil {
			err = tuning.Save(f.output, table, nil)
		}
		saved = saved || err == nil
		return err
	})
	switch {
	case saved && err != nil:
		fmt.Fprintf(out, "%s has the sizes that were finished.\n", f.output)
	case saved:
		printWrote(out, f.output)
	}
	return err
}
