package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/profile/chart"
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
	job.Args = append(job.Args, "--"+relayFlag)
	var saveErr error
	saved := false
	err := runRelaying(ctx, job, out, figurePrefix, func(encoded string) error {
		var figure chart.Figure
		saved = json.Unmarshal([]byte(encoded), &figure) == nil
		if saved {
			saveErr = figure.Save(path)
		}
		return nil
	})
	if err == nil && !saved {
		return errors.New("the results did not come from rank 0, so there is no plot")
	}
	return cmp.Or(err, saveErr)
}
