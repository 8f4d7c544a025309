package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// Lengths are in pixels.
const (
	cellWidth    = 50
	cellHeight   = 22
	margin       = 16
	chartHeading = 56
	panelHeading = 62
	labelWidth   = 92
	// minWidth and minColumns leave room for the headings of the chart and of a panel.
	minWidth   = 720
	minColumns = 5
)

type textStyle string

const (
	titleText textStyle = `font-size="15" font-weight="bold"`
	panelText textStyle = `font-size="13" font-weight="bold"`
	noteText  textStyle = `fill="#444"`
	rowText   textStyle = `text-anchor="end"`
	cellText  textStyle = `text-anchor="middle"`
	lossText  textStyle = `text-anchor="middle" font-weight="bold" fill="#fff"`
)

// lossColour is darker than any gain's, so that losses stand out without colour too.
const lossColour = "#b93a06"

// gainColour runs from nearly white at 1 to a middling blue at 4.
func gainColour(s speedup) string {
	depth := min(math.Log2(float64(s))/2, 1)
	return fmt.Sprintf("#%02x%02x%02x", 238-int(138*depth), 244-int(74*depth), 250-int(22*depth))
}

type drawing struct {
	strings.Builder
	axes plan
}

// chart returns an SVG picture of every speed-up: a grid of operations by sizes for each setup.
func chart(r results) string {
	d := &drawing{axes: r.axes()}
	panelWidth := d.columns()*cellWidth + margin
	panelHeight := panelHeading + len(d.axes.operations)*cellHeight + margin
	width := max(margin+labelWidth+len(d.axes.ranks)*panelWidth, minWidth)
	height := chartHeading + len(d.axes.transports)*panelHeight

	fmt.Fprintf(d, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="12">`+"\n", width, height)
	d.box(0, 0, width, height, "#fff")
	d.text(margin, 26, titleText, "tutti's speed-up over the fastest other library at each point")
	d.text(margin, 44, noteText, "Below 1, on dark orange, tutti is slower. "+r.Machine+".")
	for row := range d.axes.transports {
		for i, o := range d.axes.operations {
			d.text(margin+labelWidth-8, baseline(chartHeading+row*panelHeight+panelHeading+i*cellHeight), rowText, string(o))
		}
	}
	for _, c := range r.Comparisons {
		row, column := slices.Index(d.axes.transports, c.Transport), slices.Index(d.axes.ranks, c.Ranks)
		d.panel(margin+labelWidth+column*panelWidth, chartHeading+row*panelHeight, c)
	}
	return d.String() + "</svg>\n"
}

func (d *drawing) columns() int { return max(len(d.axes.sizes), minColumns) }

func (d *drawing) panel(left, top int, c comparison) {
	d.text(left, top+18, panelText, fmt.Sprintf("%s: geomean %s", c.setup, geometricMean(c.Points)))
	d.text(left, top+34, noteText, "against "+commaSeparated(c.peers()))
	top += panelHeading
	for i, s := range d.axes.sizes {
		d.text(left+i*cellWidth+cellWidth/2, baseline(top-cellHeight), cellText, s.String())
	}
	for _, p := range c.Points {
		column, span := slices.Index(d.axes.sizes, p.Size), 1
		if p.Operation == barrier {
			column, span = 0, max(len(d.axes.sizes), 1)
		}
		d.cell(left+column*cellWidth, top+slices.Index(d.axes.operations, p.Operation)*cellHeight, span*cellWidth, p.speedup())
	}
}

func (d *drawing) cell(left, top, width int, s speedup) {
	colour, style := lossColour, lossText
	if !s.isLoss() {
		colour, style = gainColour(s), cellText
	}
	d.box(left+1, top+1, width-2, cellHeight-2, colour)
	d.text(left+width/2, baseline(top), style, s.String())
}

func baseline(cellTop int) int { return cellTop + cellHeight/2 + 4 }

func (d *drawing) box(left, top, width, height int, colour string) {
	fmt.Fprintf(d, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", left, top, width, height, colour)
}

func (d *drawing) text(x, y int, style textStyle, words string) {
	fmt.Fprintf(d, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(words))
}
