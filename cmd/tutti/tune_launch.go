package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/jobenv"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/rendezvous"
	"github.com/tutti/tutti/internal/tuning"
)

// relayPrefix starts a line that holds a table. Rank 0 may be on another host, and its output is what comes back from there.
const relayPrefix = "tutti tune table: "

// launchTune runs the sweep as a job, and saves the tables that its rank 0 prints.
func launchTune(cmd *cobra.Command, f tuneFlags) error {
	job, err := f.job(cmd)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	// The launcher passes the ranks' output to whatever os.Stdout is.
	stdout := os.Stdout
	os.Stdout = writer
	ended := make(chan error, 1)
	go func() { ended <- cmp.Or(launch.Run(cmd.Context(), job), writer.Close()) }()

	saved, saveErr := saveRelayed(reader, out, f.output)
	_ = reader.Close() // after a failure to save, this ends the job as a closed pipe ends any
	err = <-ended
	os.Stdout = stdout
	switch {
	case saveErr != nil:
		return saveErr
	case saved && err != nil:
		fmt.Fprintf(out, "%s has the sizes that were finished.\n", f.output)
	case saved:
		printWrote(out, f.output)
	}
	return err
}

// job finds mistakes here, so that they are reported once and not by every rank.
func (f *tuneFlags) job(cmd *cobra.Command) (job launch.Job, err error) {
	if seat, err := rendezvous.Find(os.Getenv); os.Getenv(jobenv.ID) != "" || err == nil && seat.Size > 1 {
		return job, errors.New("this is a rank of a job already, and each rank would start another; leave out --ranks, --host and --hostfile")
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

// saveRelayed saves the tables in a job's output, and passes on the rest.
func saveRelayed(job io.Reader, out io.Writer, path string) (saved bool, err error) {
	for lines := bufio.NewReader(job); ; {
		line, readErr := lines.ReadString('\n')
		quoted, isTable := strings.CutPrefix(line, relayPrefix)
		if !isTable {
			fmt.Fprint(out, line)
		} else if text, err := strconv.Unquote(strings.TrimSpace(quoted)); err == nil { // if not, its writer was killed
			table, err := tuning.Parse("the job's output", []byte(text))
			if err == nil {
				err = tuning.Save(path, table, nil)
			}
			if err != nil {
				return saved, err
			}
			saved = true
		}
		if readErr != nil {
			return saved, nil
		}
	}
}
