package report

import (
	"math"
	"strings"
)

const (
	columnChartHeight pixels = 180
	wideChart         pixels = 1100
	halfChart         pixels = 500
	maxColumnWidth    pixels = 64
)

// A series is one colour of a stacked chart.
type series struct{ Name, Colour string }

// A stack is one column, with a value for each series.
type stack struct {
	name   string
	values []float64
}

// A measure says how to write the values of a chart.
type measure struct {
	label        string
	short, exact func(float64) string
}

func timeMeasure(label string) measure {
	return measure{label, showTime, func(x float64) string { return nanoseconds(x).exact() }}
}

// A columnChart is ready to draw. Its vertical distances are from the top.
type columnChart struct {
	Title, XLabel, YLabel string
	Width, Height         pixels
	XTicks, YTicks        []tick
	Legend                []series
	Columns               []drawnColumn // none if all values are 0
}

type drawnColumn struct {
	X, Width pixels
	Hover    string
	Blocks   []block
}

type block struct {
	Y, Height pixels
	Colour    string
}

// draw fills in the chart from its width.
func (c columnChart) draw(legend []series, stacks []stack, m measure) columnChart {
	var tallest float64
	used := make([]bool, len(legend))
	for _, s := range stacks {
		var sum float64
		for i, value := range s.values {
			sum, used[i] = sum+value, used[i] || value > 0
		}
		tallest = max(tallest, sum)
	}
	if tallest == 0 {
		return c
	}
	for i, s := range legend {
		if used[i] && len(legend) > 1 {
			c.Legend = append(c.Legend, s)
		}
	}

	c.YLabel, c.Height = m.label, columnChartHeight
	step := roundStep(tallest)
	steps := math.Ceil(tallest / step)
	perUnit := c.Height / pixels(steps*step)
	for i := range int(steps) + 1 {
		c.YTicks = append(c.YTicks, tick{c.Height - pixels(float64(i)*step)*perUnit, m.short(float64(i) * step)})
	}

	slot := c.Width / pixels(len(stacks))
	width := slot
	if slot >= 6 { // thinner gaps would shimmer
		width = min(0.85*slot, maxColumnWidth)
	}
	for i, s := range stacks {
		column := drawnColumn{X: pixels(i)*slot + (slot-width)/2, Width: width}
		hover, top := []string{s.name}, c.Height
		for j, value := range s.values {
			if value > 0 {
				height := pixels(value) * perUnit
				top -= height
				column.Blocks, hover = append(column.Blocks, block{top, height, legend[j].Colour}), append(hover, legend[j].Name+": "+m.exact(value))
			}
		}
		column.Hover = strings.Join(hover, "\n")
		c.Columns = append(c.Columns, column)
	}
	return c
}
