package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tutti/tutti/internal/chart"
	"github.com/tutti/tutti/internal/launch"
)

// Rank 0 may be on another host. With this flag it prints its figure as one line, which the launching command takes out and draws.
const (
	relayFlag    = "relay-plot"
	figurePrefix = "# figure: "
)

func printFigure(out io.Writer, figure *chart.Figure) error {
	data, err := json.Marshal(figure)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", figurePrefix, data)
	}
	return err
}

func runRelayingPlot(ctx context.Context, out io.Writer, job launch.Job, path string) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	saved := make(chan error, 1)
	go func() { saved <- cmp.Or(saveRelayedFigure(out, r, path), r.Close()) }()

	// A job writes to the standard output of its caller.
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout, job.Args = w, append(job.Args, "--"+relayFlag)
	err = cmp.Or(launch.Run(ctx, job), w.Close())
	return cmp.Or(err, <-saved)
}

// saveRelayedFigure copies all other lines to out.
func saveRelayedFigure(out io.Writer, jobOutput io.Reader, path string) error {
	var encoded []byte
	for lines := bufio.NewReader(jobOutput); ; {
		line, end := lines.ReadBytes('\n')
		if rest, ok := bytes.CutPrefix(line, []byte(figurePrefix)); ok {
			encoded = rest
		} else if _, err := out.Write(line); err != nil {
			return err
		}
		if end != nil {
			break
		}
	}
	var figure chart.Figure
	if json.Unmarshal(encoded, &figure) != nil {
		return errors.New("the results did not come from rank 0, so there is no plot")
	}
	return figure.Save(path)
}
