package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/tutti/tutti/internal/profile/chart"
)

// lossColour is darker than any gain's, so that losses stand out without colour too.
const lossColour, white chart.Colour = 0xb93a06, 0xffffff

// gainColour runs from nearly white at 1 to a middling blue at 4.
func gainColour(s speedup) chart.Colour {
	depth := min(math.Log2(float64(s))/2, 1)
	return chart.Colour((238-int(138*depth))<<16 | (244-int(74*depth))<<8 | (250 - int(22*depth)))
}

// figureOf shows every speed-up: a grid of operations by sizes for each setup.
func figureOf(r results) chart.Grids {
	axes := r.axes()
	figure := chart.Grids{
		Title: "tutti's speed-up over the fastest other library at each point\nBelow 1, on dark orange, tutti is slower. " + r.Machine + ".",
		Rows:  texts(axes.operations), Columns: texts(axes.sizes), Across: len(axes.ranks), Down: len(axes.transports),
	}
	if len(axes.sizes) == 0 { // there is only the barrier
		figure.Columns = []string{""}
	}
	for _, c := range r.Comparisons {
		grid := chart.Grid{
			Title: fmt.Sprintf("%s: geomean %s\nagainst %s", c.setup, geometricMean(c.Points), commaSeparated(c.peers())),
			Row:   slices.Index(axes.transports, c.Transport), Column: slices.Index(axes.ranks, c.Ranks),
		}
		for _, p := range c.Points {
			s := p.speedup()
			cell := chart.Cell{Row: slices.Index(axes.operations, p.Operation), Column: slices.Index(axes.sizes, p.Size), Span: 1, Text: s.String()}
			if p.Operation == barrier {
				cell.Column, cell.Span = 0, len(figure.Columns)
			}
			if s.isLoss() {
				cell.Ink, cell.Fill = white, lossColour
			} else {
				cell.Ink, cell.Fill = chart.Black, gainColour(s)
			}
			grid.Cells = append(grid.Cells, cell)
		}
		figure.Grids = append(figure.Grids, grid)
	}
	return figure
}
