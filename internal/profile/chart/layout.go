package chart

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	figureWidth vg.Length = 900
	sweepHeight vg.Length = 340
	titleHeight vg.Length = 34
	nameHeight  vg.Length = 18 // of an entry in the legend, or a bar
	keyWidth    vg.Length = 34
	margin      vg.Length = 14
)

func (f Figure) height() vg.Length {
	height := titleHeight
	for _, s := range f.Sweeps {
		height += max(sweepHeight, vg.Length(len(s.Lines))*nameHeight+4*margin)
	}
	return height
}

func (f Figure) draw(canvas vg.CanvasSizer) error {
	c := draw.New(canvas)
	c.SetColor(color.White)
	c.Fill(c.Path())
	title := textStyle(13)
	title.XAlign, title.YAlign = text.XCenter, text.YCenter
	c.FillText(title, vg.Point{X: c.Center().X, Y: c.Max.Y - titleHeight/2}, f.Title)

	c = draw.Crop(c, margin, -margin, margin, -titleHeight)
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
			p, err := panel(q)
			if err != nil {
				return err
			}
			drawPanel(tiles.At(c, column, row), p)
		}
	}
	return nil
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
