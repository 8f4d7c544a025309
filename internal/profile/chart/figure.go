// Package chart draws all the charts of the tutti command, with gonum/plot. A [Figure] is a file with the results of a benchmark.
// [Columns] and a [HeatMap] become a [Picture] for the web page of a profile. No package of the library may import this one.
package chart

import "slices"

// A Figure shows time and bandwidth against size, with a line for each algorithm.
type Figure struct {
	Title     string
	Bandwidth string // which one, as in "bus bandwidth"
	Sweeps    []Sweep
}

// A Sweep is one row of panels. All sweeps of a figure have the same lines in the same order, and share a legend.
type Sweep struct {
	Title string
	Lines []Line
}

// A Line is the results of one algorithm, by ascending size.
type Line struct {
	Name   string
	Points []Point
}

// A Point is the result at one size.
type Point struct {
	Bytes        int64
	Microseconds float64
	Bandwidth    float64 // in 10^9 bytes a second
}

// hasRange reports whether there are two sizes that a logarithmic axis can show.
func (s Sweep) hasRange() bool {
	return slices.ContainsFunc(s.Lines, func(l Line) bool {
		return slices.ContainsFunc(l.Points, func(p Point) bool { return p.Bytes > 0 && p.Bytes < l.last().Bytes })
	})
}

func (l Line) last() Point {
	if len(l.Points) == 0 {
		return Point{}
	}
	return l.Points[len(l.Points)-1]
}

// A quantity is what a panel shows.
type quantity struct {
	label string
	of    func(Point) float64
}

// quantities leaves out a bandwidth that is nowhere above zero, as a barrier's is.
func (s Sweep) quantities(bandwidth string) []quantity {
	shown := []quantity{{"time (µs)", func(p Point) float64 { return p.Microseconds }}}
	if slices.ContainsFunc(s.Lines, func(l Line) bool { return l.last().Bandwidth > 0 }) {
		shown = append(shown, quantity{bandwidth + " (GB/s)", func(p Point) float64 { return p.Bandwidth }})
	}
	return shown
}
