package report

import (
	"bytes"
	"encoding/base64"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"math"
	"strconv"

	"github.com/tutti/tutti/internal/profile"
)

const (
	shades = 128
	// logarithmicFrom is the ratio of the greatest value to the least from which a linear scale would hide most of them.
	logarithmicFrom = 100
)

// A heatMap is a picture with a pixel for each pair of ranks, since a browser is slow with an element for each.
type heatMap struct {
	rankAxis
	Title, Empty      string
	RowRole, ColRole  string
	Verb, Unit        string // for the hover text
	Side              pixels
	Ticks, ScaleTicks []tick
	ScaleName         string
	Picture, Scale    template.URL // empty if all values are 0
	Values            string       // row by row
}

func heatMaps(job *profile.Job) []heatMap {
	links := heatMap{Title: "All bytes on links", Empty: "No rank sent data to another.", RowRole: "sender", ColRole: "receiver", Verb: "sent to", Unit: "B"}
	own := links
	own.Title, own.Empty = "The program's own messages", "The program sent no bytes with Send."
	waits := heatMap{Title: "Who waits for whom", Empty: "No rank waited for another.", RowRole: "waiting rank", ColRole: "direct peer", Verb: "waited for", Unit: "ns"}

	links.paint(job, func(p profile.Peer) int64 { return p.LinkBytes }, showBytes)
	own.paint(job, func(p profile.Peer) int64 { return p.SentBytes }, showBytes)
	waits.paint(job, func(p profile.Peer) int64 { return int64(p.Waited) }, showTime)
	return []heatMap{links, own, waits}
}

func showBytes(x float64) string { return byteCount(x).String() }
func showTime(x float64) string  { return nanoseconds(x).String() }

func (m *heatMap) paint(job *profile.Job, valueOf func(profile.Peer) int64, show func(float64) string) {
	m.rankAxis = newRankAxis(job.Size)
	values := make([]float64, m.Groups*m.Groups)
	for _, r := range job.Ranks {
		for _, p := range r.Peers {
			values[r.Rank/m.PerGroup*m.Groups+p.Rank/m.PerGroup] += float64(valueOf(p))
		}
	}
	scale := scaleOf(values)
	if scale.most == 0 {
		return
	}

	picture := image.NewPaletted(image.Rect(0, 0, m.Groups, m.Groups), heatPalette())
	var listed []byte
	for i, value := range values {
		picture.Pix[i], listed = scale.shade(value), append(strconv.AppendFloat(listed, value, 'f', 0, 64), ' ')
	}
	m.Picture, m.Values = dataURL(picture), string(listed)
	m.Side = 320
	if m.Groups > 64 {
		m.Side = 2 * maxGroups
	}
	m.Ticks = m.ticks(m.Side)
	m.describe(scale, show)
}

// describe makes the legend.
func (m *heatMap) describe(scale heatScale, show func(float64) string) {
	strip := image.NewPaletted(image.Rect(0, 0, shades, 1), heatPalette())
	for i := range strip.Pix {
		strip.Pix[i] = uint8(i + 1)
	}
	m.Scale, m.ScaleName = dataURL(strip), "linear scale"
	if scale.logarithmic() {
		m.ScaleName = "logarithmic scale"
	}
	for _, fraction := range []float64{0, 0.25, 0.5, 0.75, 1} {
		m.ScaleTicks = append(m.ScaleTicks, tick{pixels(fraction) * m.Side, show(math.Round(scale.valueAt(fraction)))})
	}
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

func dataURL(picture image.Image) template.URL {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, picture) // it is not empty, and a buffer takes everything
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
}
