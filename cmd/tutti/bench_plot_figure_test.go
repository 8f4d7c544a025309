package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/internal/profile/chart"
)

func TestFigureShowsOutOfPlaceResults(t *testing.T) {
	report := func(ranks int, algorithm string, wrong int64) *bench.Report {
		return &bench.Report{Collective: "reduce", Ranks: ranks, Algorithm: algorithm, Memory: bench.PlainMemory, Wrong: wrong, Rows: []bench.Row{{
			Size: 64, Type: "int32", Op: "max", Root: 0, OutOfPlace: bench.Timing{Microseconds: 2, AlgBandwidth: 3, BusBandwidth: 4},
		}}}
	}
	points := []chart.Point{{Bytes: 64, Microseconds: 2, Bandwidth: 4}}
	assert.Equal(t, &chart.Figure{
		Title: "reduce: ranks 4, transport shm, int32, max, root 0", Bandwidth: "bus bandwidth",
		Sweeps: []chart.Sweep{{Lines: []chart.Line{{Name: "auto", Points: points}, {Name: "ring (WRONG)", Points: points}}}},
	}, figureOf([]*bench.Report{report(4, "auto", 0), report(4, "ring", 1)}, "shm"))

	alone := figureOf([]*bench.Report{report(1, "auto", 0)}, "shm")
	assert.Equal(t, "algorithm bandwidth", alone.Bandwidth)
	assert.InDelta(t, 3, alone.Sweeps[0].Lines[0].Points[0].Bandwidth, 0)
}

func TestSparseFigureHasALineForEachProtocol(t *testing.T) {
	figure := sparseFigureOf(&bench.SparseReport{Ranks: 4, Rows: []bench.SparseRow{
		{Neighbours: 1, Size: 1000, Protocol: "dense", Microseconds: 2}, {Neighbours: 1, Size: 1000, Protocol: "nbx", Microseconds: 1},
		{Neighbours: 1, Size: 8000, Protocol: "dense", Microseconds: 4}, {Neighbours: 3, Size: 1000, Protocol: "dense", Microseconds: 1},
	}}, "tcp")
	assert.Equal(t, []chart.Sweep{
		{Title: "neighbours: 1", Lines: []chart.Line{
			{Name: "dense", Points: []chart.Point{{Bytes: 1000, Microseconds: 2, Bandwidth: 0.5}, {Bytes: 8000, Microseconds: 4, Bandwidth: 2}}},
			{Name: "nbx", Points: []chart.Point{{Bytes: 1000, Microseconds: 1, Bandwidth: 1}}},
		}},
		{Title: "neighbours: 3", Lines: []chart.Line{{Name: "dense", Points: []chart.Point{{Bytes: 1000, Microseconds: 1, Bandwidth: 3}}}}},
	}, figure.Sweeps)
}
