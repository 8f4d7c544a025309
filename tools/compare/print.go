package main

import (
	"fmt"
	"io"
)

func printHeading(w io.Writer, s setup, libraries []library) {
	fmt.Fprintf(w, "\n%-24s", s.String()+" (µs)")
	for _, l := range libraries {
		fmt.Fprintf(w, "%12s", l.name)
	}
	fmt.Fprintf(w, "%10s\n", "speed-up")
}

func printRows(w io.Writer, points []point, libraries []library) {
	for _, p := range points {
		fmt.Fprintf(w, "%-24s", p)
		for _, l := range libraries {
			if runs, ok := p.Microseconds[l.name]; ok {
				fmt.Fprintf(w, "%12.2f", median(runs))
			} else {
				fmt.Fprintf(w, "%12s", "-")
			}
		}
		fmt.Fprintf(w, "%10s", p.speedup())
		if p.speedup().isLoss() {
			fmt.Fprint(w, "  slower")
		}
		fmt.Fprintln(w)
	}
}

func printFooting(w io.Writer, c comparison, skipped []string) {
	for _, line := range skipped {
		fmt.Fprintln(w, line)
	}
	if len(c.Points) == 0 {
		fmt.Fprintf(w, "%s: no peer to compare with\n", c.setup)
		return
	}
	lowest := worst(c.Points)
	fmt.Fprintf(w, "%s: geometric mean %s, worst point %s (%s), slower at %d of %d points\n",
		c.setup, geometricMean(c.Points), lowest.speedup(), lowest, losses(c.Points), len(c.Points))
}
