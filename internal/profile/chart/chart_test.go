package chart

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
)

func figureOf(points ...Point) Figure {
	return Figure{Title: "a <title>", Bandwidth: "bus", Sweeps: []Sweep{{Lines: []Line{{"auto", points}, {"ring", points}}}}}
}

func saved(t *testing.T, f Figure, name string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, f.Save(path))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func labelsOf(t *testing.T, f Figure) []string { return labelsIn(saved(t, f, "f.svg")) }

func labelsIn(svg string) (labels []string) {
	for _, match := range regexp.MustCompile(`>([^<]*)</text>`).FindAllStringSubmatch(svg, -1) {
		labels = append(labels, html.UnescapeString(match[1]))
	}
	return labels
}

func TestExtensionPicksTheFormat(t *testing.T) {
	f := figureOf(Point{8, 1, 0.01}, Point{1024, 3, 0.3})
	for name, start := range map[string]string{"f.svg": "<?xml", "f.PNG": "\x89PNG", "f.pdf": "%PDF"} {
		require.NoError(t, CheckName(name))
		assert.True(t, strings.HasPrefix(saved(t, f, name), start), name)
	}
	for _, name := range []string{"", "svg", "f.svg/plot", "f.jpg"} {
		assert.ErrorContains(t, CheckName(name), ".svg, .png or .pdf", name)
	}
}

func TestCurvesHaveUnitsAndALegend(t *testing.T) {
	assert.Subset(t, labelsOf(t, figureOf(Point{0, 1, 0}, Point{8, 1, 0.01}, Point{2 << 20, 300, 7})),
		[]string{"a <title>", "auto", "ring", "size", "8 B", "2 MiB", "time (µs)", "500", "bus (GB/s)", "0.01"})
}

func TestOneSizeMakesBars(t *testing.T) {
	assert.Subset(t, labelsOf(t, figureOf(Point{0, 1, 0}, Point{1536, 2, 1})), []string{"auto", "ring", "time (µs) at 1.5 KiB", "bus (GB/s) at 1.5 KiB"})
	barrier := labelsOf(t, figureOf(Point{0, 1, 0}))
	assert.Subset(t, barrier, []string{"auto", "ring", "time (µs)"})
	assert.NotContains(t, barrier, "bus (GB/s)")
}

func TestValuesThatALogarithmicAxisCannotShow(t *testing.T) {
	for name, f := range map[string]Figure{
		"no points": figureOf(), "no time": figureOf(Point{8, 0, 0}, Point{16, 0, 0}),
		"flat": figureOf(Point{8, 1, 1}, Point{9, 1, 1}), "flat and small": figureOf(Point{8, 0.2, 0.001}, Point{9, 0.2, 0.001}),
	} {
		assert.Contains(t, labelsOf(t, f), "ring", name)
		assert.NotContains(t, saved(t, f, "f.svg"), "NaN", name)
	}
}

func TestTicks(t *testing.T) {
	labels := func(ticks []plot.Tick) string {
		var all string
		for _, tick := range ticks {
			all += " " + tick.Label
		}
		return strings.Join(strings.Fields(all), " ")
	}
	assert.Equal(t, "0.2 0.5 1 2 5", labels(decimalTicks(roundBelow(0.3), roundAbove(2.1))))
	assert.Equal(t, "0.001 0.01 0.1 1 10", labels(decimalTicks(roundBelow(0.001), roundAbove(11))))
	assert.Equal(t, "8 B 128 B 2 KiB 32 KiB 512 KiB 8 MiB", labels(sizeTicks(8, 32<<20)))
}

func TestNoTwoLinesLookAlike(t *testing.T) {
	seen := map[string]bool{}
	for i := range 100 {
		seen[fmt.Sprintf("%#v", styleOf(i))] = true
	}
	assert.Len(t, seen, 100)
}

func TestWideRangesGetALogarithmicScale(t *testing.T) {
	wide, narrow := scaleOf([]float64{0, 10, 1000, 100_000}), scaleOf([]float64{0, 50, 100})
	assert.Equal(t, []uint8{0, 1, 65, shades, 65}, []uint8{wide.shade(0), wide.shade(10), wide.shade(1001), wide.shade(100_000), narrow.shade(50)})
	assert.InDeltaSlice(t, []float64{1000, 50}, []float64{wide.valueAt(0.5), narrow.valueAt(0.5)}, 1e-6)
}

func TestAPictureHasItsLabelsAndTheDataAreaAskedFor(t *testing.T) {
	format := func(x float64) string { return fmt.Sprint(x, " s") }
	columns := Columns{
		Width: 500, XLabel: "x", YLabel: "y", Labels: []string{"a", "b"}, Format: format,
		Series: []Series{{Colour: Blue, Values: []float64{10, 0}}, {Colour: Green, Values: []float64{11, 3}}},
	}.Draw()
	assert.ElementsMatch(t, []string{"x", "y", "a", "b", "0 s", "5 s", "10 s", "15 s", "20 s", "25 s"}, labelsIn(columns.SVG))
	assert.InDeltaSlice(t, []float64{500, 180}, []float64{columns.Data.Width, columns.Data.Height}, 1)

	heat := HeatMap{Side: 320, XLabel: "x", YLabel: "y", Labels: []string{"a", "b"}, Values: []float64{0, 1, 2, 4}, Format: format}.Draw()
	assert.Subset(t, labelsIn(heat.SVG), []string{"x", "y", "a", "b", "0 s", "4 s", "linear scale; white is none"})
	assert.InDeltaSlice(t, []float64{320, 320}, []float64{heat.Data.Width, heat.Data.Height}, 1)
}
