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

// A columnChart is ready for the page.
type columnChart struct {
	Title   string
	Legend  []chart.Series
	Hovers  []string       // for each column
	Picture *chart.Picture // nil if all values are 0
}

// drawColumns leaves out the series that are 0 everywhere. A column's hover text is its name, and its values as exact writes them.
func drawColumns(title string, c chart.Columns, names []string, exact func(float64) string) columnChart {
	drawn, several := columnChart{Title: title, Hovers: slices.Clone(names)}, len(c.Series) > 1
	c.Series = slices.DeleteFunc(c.Series, func(s chart.Series) bool { return slices.Max(s.Values) == 0 })
	for _, s := range c.Series {
		for column, value := range s.Values {
			if value > 0 {
				drawn.Hovers[column] += "\n" + s.Name + ": " + exact(value)
			}
		}
	}
	if several {
		drawn.Legend = c.Series
	}
	if len(c.Series) > 0 {
		drawn.Picture = new(c.Draw())
	}
	return drawn
}

// callSeries gives each of the costliest calls a series of its own, with no values yet. All other calls share the last series.
func (s *Summary) callSeries(columns int) (series []chart.Series, valuesOf map[string][]float64) {
	others := chart.Series{Name: "other calls", Colour: 0x333333, Values: make([]float64, columns)}
	valuesOf = map[string][]float64{}
	for i, call := range s.whole.callsByTime() {
		values := others.Values
		if i < len(callPalette) {
			values = make([]float64, columns)
			series = append(series, chart.Series{Name: clip(printable(call.name), 2*maxCellColumns), Colour: callPalette[i], Values: values})
		}
		valuesOf[call.name] = values
	}
	return append(series, others), valuesOf
}

// rankChart returns a chart of times with ranks along it, and the names of its columns.
func (s *Summary) rankChart(yLabel string) (rankAxis, chart.Columns, []string) {
	axis := newRankAxis(s.job.Size)
	names := make([]string, axis.Groups)
	for group := range names {
		names[group] = axis.name(group)
		if axis.PerGroup == 1 {
			names[group] += " (" + s.hostOf(group) + ")"
		}
	}
	return axis, chart.Columns{Width: wideChart, XLabel: "rank", YLabel: yLabel, Labels: axis.labels(), Format: showTime}, names
}

func (s *Summary) timeByRank() columnChart {
	axis, c, names := s.rankChart("time")
	calls, timesOf := s.callSeries(axis.Groups)
	rests, reported := make([]float64, axis.Groups), make([]float64, axis.Groups)
	for _, r := range s.job.Ranks {
		group, rest := r.Rank/axis.PerGroup, float64(r.Wall)
		for _, record := range r.Records {
			timesOf[record.Call][group] += float64(record.Time)
			rest -= float64(record.Time)
		}
		rests[group] += max(rest, 0)
		reported[group]++
	}
	c.Series = slices.Concat(calls, []chart.Series{{Name: "the rest", Colour: 0xd9d9d9, Values: rests}})
	for _, series := range c.Series {
		for group := range series.Values {
			series.Values[group] /= max(reported[group], 1)
		}
	}
	if axis.PerGroup > 1 {
		c.XLabel = fmt.Sprintf("rank (a column is the mean of %d)", axis.PerGroup)
	}
	return drawColumns("Time by rank and call", c, names, exactTime)
}

func (s *Summary) blameByRank() columnChart {
	axis, c, names := s.rankChart("waiting of others")
	c.Series = []chart.Series{{Name: "waiting that it caused", Colour: 0x3b528b, Values: make([]float64, axis.Groups)}}
	var traced nanoseconds
	for rank, caused := range s.blame.caused {
		traced += caused
		c.Series[0].Values[rank/axis.PerGroup] += math.Round(float64(caused))
	}
	title := fmt.Sprintf("Waiting, by the rank that caused it (%s of all waiting can be traced to one)", percent(traced, s.blame.waiting))
	if axis.PerGroup > 1 {
		c.XLabel = fmt.Sprintf("rank (a column is the sum of %d)", axis.PerGroup)
	}
	return drawColumns(title, c, names, exactTime)
}

// sizeCharts shows the number of calls of each size, and their time. Bucket n > 0 has the sizes from 2ⁿ⁻¹.
func (s *Summary) sizeCharts() []columnChart {
	const buckets = 64
	counts, countsOf := s.callSeries(buckets)
	times, timesOf := s.callSeries(buckets)
	first, last := buckets, -1
	for _, r := range s.job.Ranks {
		for _, record := range r.Records {
			if bucket := bits.Len64(uint64(record.Size)); !record.Merged {
				countsOf[record.Call][bucket] += float64(record.Count)
				timesOf[record.Call][bucket] += float64(record.Time)
				first, last = min(first, bucket), max(last, bucket)
			}
		}
	}
	if last < 0 {
		return nil
	}
	for i := range counts {
		counts[i].Values, times[i].Values = counts[i].Values[first:last+1], times[i].Values[first:last+1]
	}

	byCount := chart.Columns{Width: halfChart, XLabel: "bytes in a call, rounded down to a power of two", YLabel: "calls, on all ranks", Format: showCount}
	var names []string
	for bucket := first; bucket <= last; bucket++ {
		name := "0 B"
		if bucket > 0 {
			name = fmt.Sprintf("from %s to under %s", startOfBucket(bucket), startOfBucket(bucket+1))
		}
		names, byCount.Labels = append(names, name), append(byCount.Labels, startOfBucket(bucket).String())
	}
	byTime := byCount
	byCount.Series = counts
	byTime.Series, byTime.YLabel, byTime.Format = times, "time, on all ranks", showTime
	return []columnChart{
		drawColumns("Calls by message size", byCount, names, grouped),
		drawColumns("Time by message size", byTime, names, exactTime),
	}
}

func startOfBucket(bucket int) byteCount { return byteCount(math.Floor(math.Ldexp(1, bucket-1))) }

func showCount(x float64) string { return units.Scaled(x, 1000, "", "k", "M", "G", "T") }
func showTime(x float64) string  { return nanoseconds(x).String() }
func exactTime(x float64) string { return nanoseconds(x).exact() }
