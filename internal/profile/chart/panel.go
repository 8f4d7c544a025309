package chart

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/tutti/tutti/internal/base/units"
)

func newPanel(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	p.Title.TextStyle.Font = sans(11)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font, axis.Label.Padding = sans(11), sans(10), 4
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 220}, color.Gray{Y: 220}
	p.Add(grid)
	return p
}

// curves shows q against size, on logarithmic axes.
func (s Sweep) curves(q quantity) *plot.Plot {
	p := newPanel(s.Title, "size", q.label)
	// The first line, which is usually auto and so runs along another, is drawn last to stay in sight.
	for i, l := range slices.Backward(s.Lines) {
		var points plotter.XYs
		for _, point := range l.Points {
			if y := q.of(point); point.Bytes > 0 && y > 0 {
				points = append(points, plotter.XY{X: float64(point.Bytes), Y: y})
			}
		}
		if len(points) > 0 {
			p.Add(&plotter.Line{XYs: points, LineStyle: styleOf(i).stroke}, &plotter.Scatter{XYs: points, GlyphStyle: styleOf(i).mark})
		}
	}
	makeLogarithmic(&p.X, sizeTicks, powerOfTwoBelow, powerOfTwoAbove)
	makeLogarithmic(&p.Y, decimalTicks, roundBelow, roundAbove)
	return p
}

// makeLogarithmic widens the axis to values that have ticks.
func makeLogarithmic(axis *plot.Axis, ticks plot.TickerFunc, below, above func(float64) float64) {
	if math.IsInf(axis.Min, 0) { // it has no points
		axis.Min, axis.Max = 1, 1
	}
	axis.Scale, axis.Tick.Marker, axis.Min = plot.LogScale{}, ticks, below(axis.Min)
	axis.Max = above(max(axis.Max, 1.5*axis.Min))
}

// bars shows q at the only size, with the first line at the top.
func (s Sweep) bars(q quantity) *plot.Plot {
	p := newPanel(s.Title, q.label, "")
	var names []string
	for i, l := range slices.Backward(s.Lines) {
		p.Add(&plotter.BarChart{
			Values: plotter.Values{q.of(l.last())}, Horizontal: true, XMin: float64(len(names)), Width: nameHeight * 3 / 4, Color: styleOf(i).stroke.Color,
		})
		names = append(names, l.Name)
		if size := l.last().Bytes; size > 0 {
			p.X.Label.Text = q.label + " at " + units.Bytes(float64(size))
		}
	}
	if len(names) > 0 {
		p.NominalY(names...)
	}
	p.X.Min, p.Y.Min, p.Y.Max = 0, -0.5, float64(len(names))-0.5
	return p
}
