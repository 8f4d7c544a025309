package chart

import (
	"image/color"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Picture is a chart for a web page. Lengths are in pixels.
type Picture struct {
	SVG           string
	Width, Height float64
	// Data is the area between the axes, so that the page can tell what the pointer is over.
	Data struct{ Left, Top, Width, Height float64 }
}

// forBrowsers keeps cells and columns sharp, names fonts with the same widths for systems that lack gonum's,
// and has an embedded image fill its rectangle, under its true type.
var forBrowsers = strings.NewReplacer(
	"<svg ", `<svg style="image-rendering:pixelated;shape-rendering:crispEdges" `,
	"Liberation Sans", "Liberation Sans,Arial,Helvetica,sans-serif",
	`xlink:href="data:image/jpg`, `preserveAspectRatio="none" xlink:href="data:image/png`,
)

// newPagePanel returns a plot with no lines or marks on its axes.
func newPagePanel(x, y string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.BackgroundColor = x, y, nil
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color, axis.Label.Padding = sans(12), color.Gray{Y: 0x55}, 6
		axis.Tick.Label.Font, axis.Tick.Label.Color = sans(11), color.Gray{Y: 0x33}
		axis.Width, axis.Tick.Width, axis.Padding = 0, 0, 4
	}
	return p
}

// render draws p with a data area of that size, after a left margin. If key is not nil, it goes below, as a strip.
func render(p *plot.Plot, left vg.Length, size vg.Point, key *plot.Plot) Picture {
	const top, right, axisHeight, keyHeight = 8, 24, 44, 54
	data := vg.Rectangle{Min: vg.Point{X: left, Y: axisHeight}}
	if key != nil {
		data.Min.Y += keyHeight
	}
	data.Max = data.Min.Add(size)
	whole := data.Max.Add(vg.Point{X: right, Y: top})
	canvas := vgsvg.New(whole.X, whole.Y)
	drawAround(canvas, p, data)
	if key != nil {
		drawAround(canvas, key, vg.Rectangle{Min: vg.Point{X: left, Y: keyHeight - 10}, Max: vg.Point{X: data.Max.X, Y: keyHeight}})
	}

	var svg strings.Builder
	_, _ = canvas.WriteTo(&svg) // a builder takes everything
	picture := Picture{SVG: forBrowsers.Replace(svg.String()), Width: whole.X.Points(), Height: whole.Y.Points()}
	picture.Data.Left, picture.Data.Top, picture.Data.Width, picture.Data.Height = left.Points(), top, size.X.Points(), size.Y.Points()
	return picture
}

// drawAround puts p's data area in a given place, so that charts line up. gonum takes the room for the axes from
// the area that it is given, so that area is grown by what it takes, until that has settled.
func drawAround(canvas vg.Canvas, p *plot.Plot, data vg.Rectangle) {
	c := draw.Crop(draw.Canvas{Canvas: canvas, Rectangle: data}, 0, 0, -100, 0)
	for range 3 {
		got := p.DataCanvas(c)
		c.Min, c.Max = c.Min.Add(data.Min.Sub(got.Min)), c.Max.Add(data.Max.Sub(got.Max))
	}
	p.Draw(c)
}

// makeNominal gives an axis of that length one place for each label. It shows every 2ⁿth label, for the least n that leaves room.
func makeNominal(axis *plot.Axis, labels []string, length vg.Length) {
	var room vg.Length
	for _, label := range labels {
		room = max(room, axis.Tick.Label.Width(label)+10)
	}
	stride := 1
	for vg.Length(stride)*length < room*vg.Length(len(labels)) {
		stride *= 2
	}
	var ticks plot.ConstantTicks
	for i := 0; i < len(labels); i += stride {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: labels[i]})
	}
	axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(labels))-0.5, ticks
}
