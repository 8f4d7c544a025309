package report

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/base/units"
)

// callPalette is Okabe and Ito's, which the colour-blind can tell apart.
var callPalette = [...]string{"#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#f0e442"}

// callColours gives the costliest calls a series each, and all others the last.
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
	c.legend = append(c.legend, series{"other calls", "#333333"})
	return c
}

// rankChart returns a chart with ranks along it, and its stacks with no values yet.
func (s *Summary) rankChart(title string, values int) (rankAxis, columnChart, []stack) {
	axis := newRankAxis(s.job.Size)
	stacks := make([]stack, axis.Groups)
	for group := range stacks {
		stacks[group] = stack{axis.name(group), make([]float64, values)}
		if axis.PerGroup == 1 {
			stacks[group].name += " (" + s.hostOf(group) + ")"
		}
	}
	return axis, columnChart{Title: title, XLabel: "rank", Width: wideChart, XTicks: axis.ticks(wideChart)}, stacks
}

func (s *Summary) timeByRank(colours callColours) columnChart {
	legend := append(slices.Clone(colours.legend), series{"the rest", "#d9d9d9"})
	axis, chart, stacks := s.rankChart("Time by rank and call", len(legend))
	heard := make([]float64, axis.Groups)
	for _, r := range s.job.Ranks {
		values, rest := stacks[r.Rank/axis.PerGroup].values, float64(r.Wall)
		for _, record := range r.Records {
			values[colours.index[record.Call]] += float64(record.Time)
			rest -= float64(record.Time)
		}
		values[len(values)-1] += max(rest, 0)
		heard[r.Rank/axis.PerGroup]++
	}
	for group, column := range stacks {
		for i := range column.values {
			column.values[i] /= max(heard[group], 1)
		}
	}
	if axis.PerGroup > 1 {
		chart.XLabel = fmt.Sprintf("rank (a column is the mean of %d)", axis.PerGroup)
	}
	return chart.draw(legend, stacks, timeMeasure("time"))
}

func (s *Summary) blameByRank() columnChart {
	axis, chart, stacks := s.rankChart("Waiting, by the rank that caused it", 1)
	var traced nanoseconds
	for rank, caused := range s.blame.caused {
		traced += caused
		stacks[rank/axis.PerGroup].values[0] += math.Round(float64(caused))
	}
	chart.Title += fmt.Sprintf(" (%s of all waiting can be traced to one)", percent(traced, s.blame.waiting))
	if axis.PerGroup > 1 {
		chart.XLabel = fmt.Sprintf("rank (a column is the sum of %d)", axis.PerGroup)
	}
	return chart.draw([]series{{"waiting that it caused", "#3b528b"}}, stacks, timeMeasure("waiting of others"))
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

	const maxLabels = 9
	byCount := columnChart{Title: "Calls by message size", XLabel: "bytes in a call, rounded down to a power of two", Width: halfChart}
	for bucket := first; bucket <= last; bucket += (last-first)/maxLabels + 1 {
		byCount.XTicks = append(byCount.XTicks, tick{(pixels(bucket-first) + 0.5) * halfChart / pixels(last-first+1), startOfBucket(bucket).String()})
	}
	byTime := byCount
	byTime.Title = "Time by message size"
	return []columnChart{
		byCount.draw(colours.legend, counts[first:last+1], measure{"calls, on all ranks", showCount, grouped}),
		byTime.draw(colours.legend, times[first:last+1], timeMeasure("time, on all ranks")),
	}
}

func startOfBucket(bucket int) byteCount { return byteCount(math.Floor(math.Ldexp(1, bucket-1))) }

func showCount(x float64) string { return units.Scaled(x, 1000, "", "k", "M", "G", "T") }
