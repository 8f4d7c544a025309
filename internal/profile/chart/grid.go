package chart

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Grids is a figure of tables with coloured cells. All have the same rows and columns.
type Grids struct {
	Title         string
	Rows, Columns []string
	Across, Down  int // how many grids there is room for
	Grids         []Grid
}

// A Grid is the table in one row and column of the figure.
type Grid struct {
	Title       string
	Row, Column int
	Cells       []Cell
}

// A Cell covers Span columns of its grid.
type Cell struct {
	Row, Column, Span int
	Text              string
	Ink, Fill         Colour
}

// Save is like [Figure.Save].
func (g Grids) Save(path string) error {
	const cellWidth, labelsWidth, labelsHeight = 40, 100, 64
	const leastColumns = 5 // leaves room for a grid's title
	width := vg.Length(g.Across * (max(len(g.Columns), leastColumns)*cellWidth + labelsWidth))
	height := vg.Length(g.Down) * (vg.Length(len(g.Rows))*nameHeight + labelsHeight)
	return save(path, g.Title, max(width, figureWidth), height, func(c draw.Canvas) {
		tiles := draw.Tiles{Rows: g.Down, Cols: g.Across, PadX: margin, PadY: margin}
		for _, grid := range g.Grids {
			p := newPagePanel("", "")
			p.Title.Text, p.Title.TextStyle.Font, p.Title.Padding = grid.Title, sans(11), 4
			p.Add(grid)
			p.NominalX(g.Columns...)
			p.NominalY(g.Rows...)
			p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -0.5, float64(len(g.Columns))-0.5, -0.5, float64(len(g.Rows))-0.5
			p.X.Tick.Label.Font, p.Y.Scale = sans(10), plot.InvertedScale{Normalizer: plot.LinearScale{}}
			p.Draw(tiles.At(c, grid.Column, grid.Row))
		}
	})
}

// Plot implements [plot.Plotter].
func (g Grid) Plot(c draw.Canvas, p *plot.Plot) {
	const half = 0.47 // of a cell, less the gap
	x, y := p.Transforms(&c)
	style := textStyle(10)
	style.XAlign, style.YAlign = text.XCenter, text.YCenter
	for _, cell := range g.Cells {
		left, right := x(float64(cell.Column)-half), x(float64(cell.Column+cell.Span-1)+half)
		top, bottom := y(float64(cell.Row)-half), y(float64(cell.Row)+half)
		c.FillPolygon(cell.Fill, []vg.Point{{X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}, {X: left, Y: bottom}})
		style.Color = cell.Ink
		c.FillText(style, vg.Point{X: (left + right) / 2, Y: (top + bottom) / 2}, cell.Text)
	}
}
