package chart

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

const (
	columnsHeight  vg.Length = 180
	columnsMargin  vg.Length = 76
	maxColumnWidth vg.Length = 64
)

// Columns is a chart of stacked columns, which share its width equally.
type Columns struct {
	Width          float64
	XLabel, YLabel string
	Labels         []string // of the columns
	Series         []Series // from the bottom up
	Format         func(float64) string
}

// A Series has a value for each column. None is negative.
type Series struct {
	Name   string // for a legend, which is not part of the picture
	Colour Colour
	Values []float64
}

// Draw needs some value above 0.
func (c Columns) Draw() Picture {
	p := newPagePanel(c.XLabel, c.YLabel)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color, grid.Horizontal.Width = nil, color.Gray{Y: 0xe4}, 1
	p.Add(grid)

	width := vg.Length(c.Width) / vg.Length(len(c.Labels))
	if width >= 6 { // thinner gaps would shimmer
		width = min(0.85*width, maxColumnWidth)
	}
	var below *plotter.BarChart
	for _, s := range c.Series {
		bars := &plotter.BarChart{Values: s.Values, Width: width, Color: s.Colour}
		if below != nil {
			bars.StackOn(below)
		}
		p.Add(bars)
		below = bars
	}

	makeNominal(&p.X, c.Labels, vg.Length(c.Width))
	step, ticks := max(roundAbove(p.Y.Max/5), 1), plot.ConstantTicks{}
	for y := 0.0; y < p.Y.Max+step; y += step {
		ticks = append(ticks, plot.Tick{Value: y, Label: c.Format(y)})
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, ticks[len(ticks)-1].Value, ticks
	return render(p, columnsMargin, vg.Point{X: vg.Length(c.Width), Y: columnsHeight}, nil)
}
