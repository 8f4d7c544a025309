package chart

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Colour is red, green and blue, as in 0xRRGGBB.
type Colour uint32

// These are the colours of Okabe and Ito, which the colour-blind can tell apart.
const (
	Black     Colour = 0x000000
	Orange    Colour = 0xe69f00
	SkyBlue   Colour = 0x56b4e9
	Green     Colour = 0x009e73
	Yellow    Colour = 0xf0e442
	Blue      Colour = 0x0072b2
	Vermilion Colour = 0xd55e00
	Purple    Colour = 0xcc79a7
)

// RGBA implements [color.Color].
func (c Colour) RGBA() (r, g, b, a uint32) {
	return color.RGBA{uint8(c >> 16), uint8(c >> 8), uint8(c), 255}.RGBA()
}

// String returns the colour as HTML has it.
func (c Colour) String() string { return fmt.Sprintf("#%06x", uint32(c)) }

// lineColours leaves out yellow, since a thin line of it is hard to see on white.
var lineColours = [...]Colour{Black, Orange, SkyBlue, Green, Blue, Vermilion, Purple}

// A lineStyle differs from its neighbours in its mark as well as its colour.
type lineStyle struct {
	stroke draw.LineStyle
	mark   draw.GlyphStyle
}

func styleOf(line int) lineStyle {
	marks := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}}
	dashes := [][]vg.Length{nil, {5, 2}, {1.5, 2}}
	colour := lineColours[line%len(lineColours)]
	return lineStyle{
		draw.LineStyle{Color: colour, Width: 1.2, Dashes: dashes[line/len(lineColours)%len(dashes)]},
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
