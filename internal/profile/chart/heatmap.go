package chart

import (
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

const (
	heatMapMargin = 56
	shades        = 128
	// logarithmicFrom is the ratio of the greatest value to the least from which a linear scale would hide most of them.
	logarithmicFrom = 100
)

// A HeatMap is a square of cells that are darker for greater values, and white for 0.
type HeatMap struct {
	Side           float64
	XLabel, YLabel string
	Labels         []string  // of the rows, and likewise of the columns
	Values         []float64 // row by row, from the top
	Note           string    // follows the name of the scale
	Format         func(float64) string
}

// Draw needs some value above 0. The cells are the pixels of one image, since a browser is slow with an element for each.
func (m HeatMap) Draw() Picture {
	scale, side, last := scaleOf(m.Values), vg.Length(m.Side), float64(len(m.Labels)-1)
	cells := image.NewPaletted(image.Rect(0, 0, len(m.Labels), len(m.Labels)), heatPalette())
	for i, value := range m.Values {
		cells.Pix[i] = scale.shade(value)
	}
	p := newPagePanel(m.XLabel, m.YLabel)
	low, high := -0.5, last+0.5
	frame := &plotter.Line{XYs: plotter.XYs{{X: low, Y: low}, {X: low, Y: high}, {X: high, Y: high}, {X: high, Y: low}, {X: low, Y: low}}}
	frame.Color, frame.Width = color.Gray{Y: 0x88}, 1
	p.Add(plotter.NewImage(cells, low, low, high, high), frame)
	makeNominal(&p.X, m.Labels, side)
	var rows plot.ConstantTicks
	for _, tick := range p.X.Tick.Marker.Ticks(low, high) {
		rows = append(rows, plot.Tick{Value: last - tick.Value, Label: tick.Label})
	}
	p.Y.Tick.Marker = rows
	return render(p, heatMapMargin, vg.Point{X: side, Y: side}, m.key(scale))
}

// key shows which shade stands for which value.
func (m HeatMap) key(scale heatScale) *plot.Plot {
	strip := image.NewPaletted(image.Rect(0, 0, shades, 1), heatPalette())
	for i := range strip.Pix {
		strip.Pix[i] = uint8(i + 1)
	}
	name := "linear scale"
	if scale.logarithmic() {
		name = "logarithmic scale"
	}
	var ticks plot.ConstantTicks
	for _, fraction := range []float64{0, 0.25, 0.5, 0.75, 1} {
		ticks = append(ticks, plot.Tick{Value: fraction, Label: m.Format(math.Round(scale.valueAt(fraction)))})
	}
	p := newPagePanel(name+"; white is none"+m.Note, "")
	p.Add(plotter.NewImage(strip, 0, 0, 1, 1))
	p.HideY()
	p.X.Tick.Marker = ticks
	return p
}

// A heatScale spans the values that are not 0.
type heatScale struct{ least, most float64 }

func scaleOf(values []float64) heatScale {
	s := heatScale{least: math.Inf(1)}
	for _, value := range values {
		if value > 0 {
			s.least, s.most = min(s.least, value), max(s.most, value)
		}
	}
	return s
}

func (s heatScale) logarithmic() bool { return s.most >= logarithmicFrom*s.least }

func (s heatScale) shade(value float64) uint8 {
	if value == 0 {
		return 0
	}
	fraction := value / s.most
	if s.logarithmic() {
		fraction = math.Log(value/s.least) / math.Log(s.most/s.least)
	}
	return 1 + uint8(math.Round(fraction*(shades-1)))
}

func (s heatScale) valueAt(fraction float64) float64 {
	if s.logarithmic() {
		return s.least * math.Pow(s.most/s.least, fraction)
	}
	return fraction * s.most
}

// heatPalette is white for nothing, and then viridis backwards, which darkens steadily and so needs no colour vision.
func heatPalette() color.Palette {
	stops := [][3]float64{{253, 231, 37}, {94, 201, 98}, {33, 145, 140}, {59, 82, 139}, {68, 1, 84}}
	palette := color.Palette{color.White}
	for shade := range shades {
		position := float64(shade) / shades * float64(len(stops)-1)
		from, to, part := stops[int(position)], stops[int(position)+1], position-math.Floor(position)
		mix := func(i int) uint8 { return uint8(from[i] + part*(to[i]-from[i])) }
		palette = append(palette, color.RGBA{mix(0), mix(1), mix(2), 255})
	}
	return palette
}
