package chart

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// colours are Okabe and Ito's, which the colour-blind can tell apart, less the yellow that white drowns.
var colours = [...]color.RGBA{
	{0, 0, 0, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {0, 158, 115, 255}, {0, 114, 178, 255}, {213, 94, 0, 255}, {204, 121, 167, 255},
}

// A lineStyle differs from its neighbours in its mark as well as its colour.
type lineStyle struct {
	stroke draw.LineStyle
	mark   draw.GlyphStyle
}

func styleOf(line int) lineStyle {
	marks := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}}
	dashes := [][]vg.Length{nil, {5, 2}, {1.5, 2}}
	colour := colours[line%len(colours)]
	return lineStyle{
		draw.LineStyle{Color: colour, Width: 1.2, Dashes: dashes[line/len(colours)%len(dashes)]},
		draw.GlyphStyle{Color: colour, Radius: 2.5, Shape: marks[line%len(marks)]},
	}
}

// Thumbnail draws the style's key in a legend.
func (s lineStyle) Thumbnail(c *draw.Canvas) {
	middle := c.Center()
	c.StrokeLine2(s.stroke, c.Min.X, middle.Y, c.Max.X, middle.Y)
	c.DrawGlyph(s.mark, middle)
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: sans(size), Handler: plot.DefaultTextHandler}
}
