package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/internal/profile/chart"
)

// figureOf draws the out-of-place results of runs that differ only in their algorithm.
func figureOf(reports []*bench.Report, transport string) *chart.Figure {
	first := reports[0]
	figure := &chart.Figure{Title: figureTitle(first, transport), Bandwidth: "bus bandwidth"}
	bandwidth := func(t bench.Timing) float64 { return t.BusBandwidth }
	if first.Ranks == 1 { // there is no bus
		figure.Bandwidth, bandwidth = "algorithm bandwidth", func(t bench.Timing) float64 { return t.AlgBandwidth }
	}
	var sweep chart.Sweep
	for _, report := range reports {
		line := chart.Line{Name: report.Algorithm}
		if report.Device != nil {
			line.Name += " (" + report.Device.Path + ")"
		}
		if report.Wrong > 0 {
			line.Name += " (WRONG)"
		}
		for _, row := range report.Rows {
			line.Points = append(line.Points, chart.Point{Bytes: row.Size, Microseconds: row.OutOfPlace.Microseconds, Bandwidth: bandwidth(row.OutOfPlace)})
		}
		sweep.Lines = append(sweep.Lines, line)
	}
	figure.Sweeps = []chart.Sweep{sweep}
	return figure
}

func figureTitle(report *bench.Report, transport string) string {
	row := report.Rows[0]
	parts := []string{fmt.Sprintf("%s: ranks %d, transport %s", report.Collective, report.Ranks, transport)}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(row.Type != "none", row.Type)
	add(row.Op != "none", row.Op)
	add(row.Root >= 0, fmt.Sprint("root ", row.Root))
	add(report.Wide, "wide")
	add(report.Reproducible, "reproducible")
	add(report.Memory != bench.PlainMemory, "memory "+string(report.Memory))
	add(report.Device != nil && report.Device.Fake, "A FAKE GPU")
	return strings.Join(parts, ", ")
}

// sparseFigureOf has a sweep for each number of neighbours, and in that a line for each protocol.
func sparseFigureOf(report *bench.SparseReport, transport string) *chart.Figure {
	figure := &chart.Figure{
		Title:     fmt.Sprintf("sparse exchange: ranks %d, transport %s", report.Ranks, transport),
		Bandwidth: "bandwidth sent by a rank",
	}
	if report.Wrong > 0 {
		figure.Title += ", WRONG RESULTS"
	}
	for _, row := range report.Rows {
		title := fmt.Sprint("neighbours: ", row.Neighbours)
		if n := len(figure.Sweeps); n == 0 || figure.Sweeps[n-1].Title != title {
			figure.Sweeps = append(figure.Sweeps, chart.Sweep{Title: title})
		}
		sweep := &figure.Sweeps[len(figure.Sweeps)-1]
		i := slices.IndexFunc(sweep.Lines, func(l chart.Line) bool { return l.Name == row.Protocol })
		if i < 0 {
			i, sweep.Lines = len(sweep.Lines), append(sweep.Lines, chart.Line{Name: row.Protocol})
		}
		point := chart.Point{Bytes: row.Size, Microseconds: row.Microseconds}
		if row.Microseconds > 0 {
			point.Bandwidth = float64(row.Neighbours) * float64(row.Size) / row.Microseconds / 1e3
		}
		sweep.Lines[i].Points = append(sweep.Lines[i].Points, point)
	}
	return figure
}
