package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job/discover"
	"github.com/tutti/tutti/internal/launch"
)

// checkNotARank refuses to let a command start a job of itself if it is already a rank of one.
func checkNotARank() error {
	if rank, err := discover.Find(os.Getenv); os.Getenv(jobenv.ID) != "" || err == nil && rank.Size > 1 {
		return errors.New("this is a rank of a job already, and each rank would start another; leave out --ranks, --host and --hostfile")
	}
	return nil
}

// runRelaying runs a job whose rank 0 has results for a file on this host. It may be on another, so it prints them, as
// lines with a prefix. take gets the rest of each, and out all other lines. An error of either ends the job.
func runRelaying(ctx context.Context, job launch.Job, out io.Writer, prefix string, take func(string) error) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	taken := make(chan error, 1)
	go func() { taken <- cmp.Or(takeRelayed(r, out, prefix, take), r.Close()) }()
	err = cmp.Or(launch.RunTo(ctx, job, w), w.Close())
	return cmp.Or(<-taken, err)
}

func takeRelayed(job io.Reader, out io.Writer, prefix string, take func(string) error) (err error) {
	var end error
	for lines := bufio.NewReader(job); end == nil && err == nil; {
		var line string
		line, end = lines.ReadString('\n')
		if rest, ok := strings.CutPrefix(line, prefix); !ok {
			_, err = io.WriteString(out, line)
		} else if end == nil { // or else its writer was killed
			err = take(strings.TrimSpace(rest))
		}
	}
	return err
}
