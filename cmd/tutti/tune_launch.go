package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/launch"
)

// relayPrefix starts a line that holds a table.
const relayPrefix = "tutti tune table: "

// launchTune runs the sweep as a job, and saves the tables that its rank 0 prints.
func launchTune(cmd *cobra.Command, f tuneFlags) error {
	job, err := f.job(cmd)
	if err != nil {
		return err
	}
	out, saved := cmd.OutOrStdout(), false
	err = runRelaying(cmd.Context(), job, out, relayPrefix, func(quoted string) error {
		err := saveRelayed(quoted, f.output)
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

func relayTable(out io.Writer, table *tuning.Table) error {
	_, err := fmt.Fprintf(out, "%s%q\n", relayPrefix, table.Text())
	return err
}

func saveRelayed(quoted, path string) error {
	text, _ := strconv.Unquote(quoted) // a damaged line gives no text, which Parse refuses
	table, err := tuning.Parse("the job's output", []byte(text))
	if err != nil {
		return err
	}
	return tuning.Save(path, table, nil)
}
