package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/tune"
)

const (
	progressRow = "%7s  %-14s %5s %6s  %-32s %11s %6s  %s\n"
	choiceRow   = "%-14s %6s %6s  %-32s %6s\n"
)

func (s *sweep) printHeading(points int) {
	fmt.Fprintf(s.out, "Tuning %d calls for %s within %s.\n\n", points, s.shape, s.Budget)
	fmt.Fprintf(s.out, progressRow, "elapsed", "collective", "size", "timed", "best", "time (us)", "gain", "default")
}

func (s *sweep) printProgress(o outcome, candidates int) {
	best := o.Timings[slices.IndexFunc(o.Timings, func(t tune.Timing) bool { return t.Algorithm == o.Best })]
	fmt.Fprintf(s.out, progressRow, fmt.Sprintf("%.1fs", s.workload.Elapsed().Seconds()), o.operation, o.sizeText(),
		fmt.Sprintf("%d/%d", len(o.Timings), candidates), o.Best, fmt.Sprintf("%.2f", best.Time.Seconds()*1e6), gainText(o.Gain), o.Default)
}

func (s *sweep) printSummary(points int) {
	fmt.Fprintf(s.out, "\nChoices, by the bytes in a block:\n"+choiceRow, "collective", "from", "below", "algorithm", "gain")
	for _, sized := range s.ranges() {
		r := sized.rule
		fmt.Fprintf(s.out, choiceRow, r.Operation, tuning.FormatSize(r.From), tuning.FormatSize(r.Below), r.Algorithm, gainText(meanGain(sized.outcomes)))
	}
	fmt.Fprintln(s.out)
	var skipped []string
	for _, o := range s.Operations {
		if size, ok := s.skipped[o]; ok && o.Sized() {
			skipped = append(skipped, fmt.Sprintf("%s from %s", o, tuning.FormatSize(size)))
		} else if ok {
			skipped = append(skipped, o.String())
		}
	}
	if len(skipped) > 0 {
		fmt.Fprintf(s.out, "Skipped for lack of time: %s. Give a longer --budget to tune those.\n", strings.Join(skipped, ", "))
	}
	fmt.Fprintf(s.out, "Tuned %d of %d calls in %.1fs. ", len(s.outcomes), points, s.workload.Elapsed().Seconds())
	best := slices.MaxFunc(s.outcomes, func(a, b outcome) int { return cmp.Compare(a.Gain, b.Gain) })
	if best.Gain == 1 {
		fmt.Fprintln(s.out, "Nothing was clearly faster than the defaults.")
		return
	}
	fmt.Fprintf(s.out, "Gain over the defaults: %s (geometric mean), and at best %s (%s).\n",
		gainText(meanGain(s.outcomes)), gainText(best.Gain), best.point)
}

func (p point) String() string { return strings.TrimSpace(p.operation.String() + " " + p.sizeText()) }

func (p point) sizeText() string {
	if !p.operation.Sized() {
		return ""
	}
	return tuning.FormatSize(p.size)
}

func gainText(gain float64) string { return fmt.Sprintf("%.2fx", gain) }
