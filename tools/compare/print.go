package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func printHeading(s setup, libraries []library) {
	fmt.Printf("\n%-24s", s.String()+" (µs)")
	for _, l := range libraries {
		fmt.Printf("%12s", l.name)
	}
	fmt.Printf("%10s\n", "speed-up")
}

func printRow(p point, libraries []library) {
	fmt.Printf("%-24s", p)
	for _, l := range libraries {
		if times, ok := p.Microseconds[l.name]; ok {
			fmt.Printf("%12.2f", median(times))
		} else {
			fmt.Printf("%12s", "-")
		}
	}
	fmt.Printf("%10s", p.speedup())
	if p.speedup().isLoss() {
		fmt.Print("  slower")
	}
	fmt.Println()
}

func (c comparison) summary() string {
	if len(c.Points) == 0 {
		return fmt.Sprintf("%s: no peer to compare with", c.setup)
	}
	lowest := worst(c.Points)
	return fmt.Sprintf("%s: geometric mean %s, worst point %s (%s), slower at %d of %d points",
		c.setup, geometricMean(c.Points), lowest.speedup(), lowest, losses(c.Points), len(c.Points))
}

// markdown returns a table with a column for each setup. An operation's row has the mean over its sizes; the chart has each.
func markdown(r results) string {
	var b strings.Builder
	row := func(title string, cell func(comparison) string) {
		fmt.Fprintf(&b, "| %s |", title)
		for _, c := range r.Comparisons {
			fmt.Fprintf(&b, " %s |", cell(c))
		}
		b.WriteString("\n")
	}
	row("Speed-up", func(c comparison) string { return c.String() })
	b.WriteString(strings.Repeat("|---", len(r.Comparisons)+1) + "|\n")
	for _, o := range r.axes().operations {
		row(string(o), func(c comparison) string {
			if points := c.pointsOf(o); len(points) > 0 {
				return geometricMean(points).String()
			}
			return "-"
		})
	}
	row("**Geometric mean**", func(c comparison) string { return fmt.Sprintf("**%s**", geometricMean(c.Points)) })
	row("Worst point", func(c comparison) string { return fmt.Sprintf("%s (%s)", worst(c.Points).speedup(), worst(c.Points)) })
	row("Points lost", func(c comparison) string { return fmt.Sprintf("%d of %d", losses(c.Points), len(c.Points)) })
	row("Against", func(c comparison) string { return commaSeparated(c.peers()) })

	var versions []string
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, name+" "+r.Versions[name])
	}
	fmt.Fprintf(&b, "\n%s; on %s.\n", commaSeparated(versions), r.Machine)
	return b.String()
}
