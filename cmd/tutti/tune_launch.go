package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/launch"
)

// A tuneResult is all that rank 0 knows after a size.
type tuneResult struct{ File []byte }

// launchTune runs the sweep as a job, and saves each table that its rank 0 sends.
func launchTune(cmd *cobra.Command, f tuneFlags) error {
	job, err := f.job(cmd)
	if err != nil {
		return err
	}
	out, saved := cmd.OutOrStdout(), false
	err = launch.RunWithResults(cmd.Context(), job, func(result tuneResult) error {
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

// job describes the job to launch. It checks the flags here, so that they are reported once and not by every rank.
func (f *tuneFlags) job(cmd *cobra.Command) (job launch.Job, err error) {
	if err := checkNotARank(); err != nil {
		return job, err
	}
	job = launch.Job{Ranks: f.ranks, Transport: f.transport}
	if err := f.hosts.place(&job); err != nil {
		return job, err
	}
	if job.Ranks == 1 {
		return job, errors.New("one rank has no algorithms to choose from; give --ranks 2 or more")
	}
	if !f.hosts.given() {
		err = f.Check(job.Ranks)
	}
	if err = cmp.Or(err, tuning.CheckSave(f.output)); err != nil {
		return job, err
	}
	if cmd.Flags().Changed("compress") {
		job.Env = append(job.Env, jobenv.Compress+"="+zeroOrOne(f.compress))
	}
	job.Args = []string{"tune", "--relay", fmt.Sprint("--budget=", f.Budget), fmt.Sprint("--minbytes=", f.MinBytes), fmt.Sprint("--maxbytes=", f.MaxBytes)}
	for _, o := range f.Operations {
		job.Args = append(job.Args, "--collectives="+o.String())
	}
	job.Path, err = os.Executable()
	return job, err
}
