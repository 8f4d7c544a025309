package report

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/base/units"
	"github.com/tutti/tutti/internal/profile/chart"
)

// Widths of charts, in pixels.
const wideChart, halfChart = 1100, 500

var callPalette = [...]chart.Colour{chart.Blue, chart.Orange, chart.Green, chart.Vermilion, chart.SkyBlue, chart.Purple, chart.Yellow}

// A series is one colour of a stacked chart.
type series struct {
	Name   string
	Colour chart.Colour
}

// A stack is one column, with a value for each series.
type stack struct {
	name   string
	values []float64
}

// A columnChart is ready for the page.
type columnChart struct {
	Title   string
	Legend  []series
	Hovers  []string       // for each column
	Picture *chart.Picture // nil if all values are 0
}

// drawColumns leaves out the series that are 0 everywhere. exact writes a value for the hover text.
func drawColumns(title string, c chart.Columns, legend []series, stacks []stack, exact func(float64) string) columnChart {
	drawn := columnChart{Title: title}
	for _, column := range stacks {
		drawn.Hovers = append(drawn.Hovers, column.name)
	}
	for i, s := range legend {
		values := make([]float64, len(stacks))
		for j, column := range stacks {
			values[j] = column.values[i]
			if values[j] > 0 {
				drawn.Hovers[j] += "\n" + s.Name + ": " + exact(values[j])
			}
		}
		if slices.Max(values) > 0 {
			c.Series, drawn.Legend = append(c.Series, chart.Series{Colour: s.Colour, Values: values}), append(drawn.Legend, s)
		}
	}
	if len(legend) == 1 {
		drawn.Legend = nil
	}
	if len(c.Series) > 0 {
		drawn.Picture = new(c.Draw())
	}
	return drawn
}

// callColours gives each of the costliest calls a series of its own. All other calls share the last series.
type callColours struct {
	legend []series
	index  map[string]int
}

func coloursOfCalls(whole *section) callColours {
	c := callColours{index: map[string]int{}}
	for i, call := range whole.callsByTime() {
		c.index[call.name] = min(i, len(callPalette))
		if i < len(callPalette) {
			c.legend = append(c.legend, series{clip(printable(call.name), 2*maxCellColumns), callPalette[i]})
		}
	}
	c.legend = append(c.legend, series{"other calls", 0x333333})
	return c
}

// rankChart returns a chart of times with ranks along it, and its stacks with no values yet.
func (s *Summary) rankChart(yLabel string, values int) (rankAxis, chart.Columns, []stack) {
	axis := newRankAxis(s.job.Size)
	stacks := make([]stack, axis.Groups)
	for group := range stacks {
		stacks[group] = stack{axis.name(group), make([]float64, values)}
		if axis.PerGroup == 1 {
			stacks[group].name += " (" + s.hostOf(group) + ")"
		}
	}
	return axis, chart.Columns{Width: wideChart, XLabel: "rank", YLabel: yLabel, Labels: axis.labels(), Format: showTime}, stacks
}

func (s *Summary) timeByRank(colours callColours) columnChart {
	legend := append(slices.Clone(colours.legend), series{"the rest", 0xd9d9d9})
	axis, c, stacks := s.rankChart("time", len(legend))
	reported := make([]float64, axis.Groups)
	for _, r := range s.job.Ranks {
		values, rest := stacks[r.Rank/axis.PerGroup].values, float64(r.Wall)
		for _, record := range r.Records {
			values[colours.index[record.Call]] += float64(record.Time)
			rest -= float64(record.Time)
		}
		values[len(values)-1] += max(rest, 0)
		reported[r.Rank/axis.PerGroup]++
	}
	for group, column := range stacks {
		for i := range column.values {
			column.values[i] /= max(reported[group], 1)
		}
	}
	if axis.PerGroup > 1 {
		c.XLabel = fmt.Sprintf("rank (a column is the mean of %d)", axis.PerGroup)
	}
	return drawColumns("Time by rank and call", c, legend, stacks, exactTime)
}

func (s *Summary) blameByRank() columnChart {
	axis, c, stacks := s.rankChart("waiting of others", 1)
	var traced nanoseconds
	for rank, caused := range s.blame.caused {
		traced += caused
		stacks[rank/axis.PerGroup].values[0] += math.Round(float64(caused))
	}
	title := fmt.Sprintf("Waiting, by the rank that caused it (%s of all waiting can be traced to one)", percent(traced, s.blame.waiting))
	if axis.PerGroup > 1 {
		c.XLabel = fmt.Sprintf("rank (a column is the sum of %d)", axis.PerGroup)
	}
	return drawColumns(title, c, []series{{"waiting that it caused", 0x3b528b}}, stacks, exactTime)
}

// sizeCharts shows the number of calls of each size, and their time. Bucket n > 0 has the sizes from 2ⁿ⁻¹.
func (s *Summary) sizeCharts(colours callColours) []columnChart {
	var counts, times [64]stack
	for bucket := range counts {
		name := "0 B"
		if bucket > 0 {
			name = fmt.Sprintf("from %s to under %s", startOfBucket(bucket), startOfBucket(bucket+1))
		}
		counts[bucket], times[bucket] = stack{name, make([]float64, len(colours.legend))}, stack{name, make([]float64, len(colours.legend))}
	}
	first, last := len(counts), -1
	for _, r := range s.job.Ranks {
		for _, record := range r.Records {
			if bucket := bits.Len64(uint64(record.Size)); !record.Merged {
				counts[bucket].values[colours.index[record.Call]] += float64(record.Count)
				times[bucket].values[colours.index[record.Call]] += float64(record.Time)
				first, last = min(first, bucket), max(last, bucket)
			}
		}
	}
	if last < 0 {
		return nil
	}

	byCount := chart.Columns{Width: halfChart, XLabel: "bytes in a call, rounded down to a power of two", YLabel: "calls, on all ranks", Format: showCount}
	for bucket := first; bucket <= last; bucket++ {
		byCount.Labels = append(byCount.Labels, startOfBucket(bucket).String())
	}
	byTime := byCount
	byTime.YLabel, byTime.Format = "time, on all ranks", showTime
	return []columnChart{
		drawColumns("Calls by message size", byCount, colours.legend, counts[first:last+1], grouped),
		drawColumns("Time by message size", byTime, colours.legend, times[first:last+1], exactTime),
	}
}

func startOfBucket(bucket int) byteCount { return byteCount(math.Floor(math.Ldexp(1, bucket-1))) }

func showCount(x float64) string { return units.Scaled(x, 1000, "", "k", "M", "G", "T") }
func showTime(x float64) string  { return nanoseconds(x).String() }
func exactTime(x float64) string { return nanoseconds(x).exact() }
