// Package chart draws all of tutti's charts, with gonum/plot. A [Figure] or [Grids] is a file with the results of a benchmark.
// [Columns] and a [HeatMap] become a [Picture] for the web page of a profile. No package of the library may import this one.
package chart

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tutti/tutti/internal/base/atomicfile"
	"github.com/tutti/tutti/internal/base/units"
)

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

// A Point is the result at one size. Its values are finite.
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

const (
	figureWidth vg.Length = 900
	sweepHeight vg.Length = 340
	titleHeight vg.Length = 34
	nameHeight  vg.Length = 18 // of an entry in the legend, or a bar
	keyWidth    vg.Length = 34
	margin      vg.Length = 14
)

// Save replaces the file at path with the figure, in the format of its extension.
func (f Figure) Save(path string) error {
	var height vg.Length
	for _, s := range f.Sweeps {
		height += max(sweepHeight, vg.Length(len(s.Lines))*nameHeight+4*margin)
	}
	return save(path, f.Title, figureWidth, height, f.draw)
}

func (f Figure) draw(c draw.Canvas) {
	if i := slices.IndexFunc(f.Sweeps, Sweep.hasRange); i >= 0 {
		c = drawLegend(c, f.Sweeps[i].Lines)
	}
	for row, s := range f.Sweeps {
		quantities, panel := s.quantities(f.Bandwidth), s.bars
		if s.hasRange() {
			panel = s.curves
		}
		tiles := draw.Tiles{Rows: len(f.Sweeps), Cols: len(quantities), PadX: 2 * margin, PadY: margin}
		for column, q := range quantities {
			drawPanel(tiles.At(c, column, row), panel(q))
		}
	}
}

// drawPanel writes the vertical label itself. On a logarithmic axis, gonum makes room for it as if it were near the top.
func drawPanel(c draw.Canvas, p *plot.Plot) {
	if p.Y.Label.Text != "" {
		style := textStyle(11)
		style.Rotation, style.XAlign, style.YAlign = math.Pi/2, text.XCenter, text.YTop
		c.FillText(style, vg.Point{X: c.Min.X, Y: c.Center().Y + margin}, p.Y.Label.Text)
		c, p.Y.Label.Text = draw.Crop(c, nameHeight, 0, 0, 0), ""
	}
	p.Draw(c)
}

// drawLegend puts it at the right, where it hides no line, and returns the rest of c.
func drawLegend(c draw.Canvas, lines []Line) draw.Canvas {
	legend := plot.NewLegend()
	legend.TextStyle, legend.Top, legend.Left, legend.ThumbnailWidth, legend.Padding = textStyle(11), true, true, keyWidth, 4
	var widest vg.Length
	for i, l := range lines {
		legend.Add(l.Name, styleOf(i))
		widest = max(widest, legend.TextStyle.Width(l.Name))
	}
	width := min(widest+keyWidth+margin/2, figureWidth/3)
	legend.Draw(draw.Crop(c, c.Size().X-width, 0, 0, 0))
	return draw.Crop(c, 0, -width-margin, 0, 0)
}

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

const dotsPerInch = 120

// CheckName returns an error unless the extension of path is that of a format that [Figure.Save] writes.
func CheckName(path string) error {
	_, err := newCanvas(path, 1, 1)
	return err
}

// save draws a title, and below that a body of the given height.
func save(path, title string, width, height vg.Length, body func(draw.Canvas)) error {
	heading := titleHeight + vg.Length(strings.Count(title, "\n"))*nameHeight
	canvas, err := newCanvas(path, width, heading+height)
	if err != nil {
		return err
	}
	c := draw.New(canvas)
	c.SetColor(color.White)
	c.Fill(c.Path())
	style := textStyle(13)
	style.XAlign, style.YAlign = text.XCenter, text.YCenter
	c.FillText(style, vg.Point{X: c.Center().X, Y: c.Max.Y - heading/2}, title)
	body(draw.Crop(c, margin, -margin, margin, -heading))
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := canvas.WriteTo(w)
		return err
	})
}

func newCanvas(path string, width, height vg.Length) (vg.CanvasWriterTo, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".svg":
		return vgsvg.New(width, height), nil
	case ".png":
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))}, nil
	case ".pdf":
		return vgpdf.New(width, height), nil
	}
	return nil, fmt.Errorf("cannot tell the format of %q; end its name in .svg, .png or .pdf", path)
}
