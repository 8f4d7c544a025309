package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/base/units"
)

// A table is ready to show, as text or on the page.
type table struct {
	Columns []column
	Rows    [][]cell
}

type column struct {
	Title   string
	Numeric bool
}

// A cell has a rounded text and, for the page, the exact value.
type cell struct{ Text, Exact string }

func timeCell(t nanoseconds) cell { return cell{t.String(), t.exact()} }

// A part is a section, ready to show.
type part struct {
	Title, About string
	Times, Calls table
}

func (s *section) part() part {
	about := []string{plural(s.ranks(), "rank"), plural(s.visits, "visit")}
	if n := s.unended(); n > 0 {
		about = append(about, "never ended on "+plural(n, "rank")+", and has no time of its own there")
	} else {
		about = append(about, s.shareOfWall(s.communication.total)+" in communication")
	}
	return part{printable(s.name), strings.Join(about, ", "), s.timeTable(), s.callTable()}
}

func (s *section) timeTable() table {
	t := table{Columns: []column{
		{"time", false}, {"total", true}, {"mean", true}, {"least", true}, {"on rank", true}, {"most", true}, {"on rank", true}, {"imbalance", true},
	}}
	add := func(name string, of spread) {
		if of.ranks > 0 {
			t.Rows = append(t.Rows, []cell{
				{Text: name}, timeCell(of.total), timeCell(of.mean()), timeCell(of.least), {Text: strconv.Itoa(of.leastRank)},
				timeCell(of.most), {Text: strconv.Itoa(of.mostRank)}, {Text: of.imbalance(of.ranks)},
			})
		}
	}
	add("wall", s.wall)
	add("communication", s.communication)
	add("the rest", s.rest)
	return t
}

func (s *section) callTable() table {
	t := table{Columns: []column{
		{"call", false}, {"count", true}, {"bytes", true}, {"time", true}, {"of comm", true}, {"of wall", true}, {"imbalance", true},
		{"class", false}, {"algorithms", false},
	}}
	for _, c := range s.callsByTime() {
		var names, uses []string
		for _, name := range c.algorithmsByUse() {
			names, uses = append(names, printable(name)), append(uses, printable(name)+": "+plural(c.algorithms[name], "call"))
		}
		t.Rows = append(t.Rows, []cell{
			{Text: printable(c.name)}, {strconv.FormatInt(c.count, 10), fmt.Sprintf("%d failed", c.failed)}, {c.bytes.String(), c.bytes.exact()},
			timeCell(c.time.total), {Text: percent(c.time.total, s.communication.total)}, {Text: s.shareOfWall(c.time.total)},
			{c.time.imbalance(s.ranks()), fmt.Sprintf("most on rank %d: %s", c.time.mostRank, c.time.most.exact())},
			{Text: c.classes.String()}, {strings.Join(names, " "), strings.Join(uses, "\n")},
		})
	}
	return t
}

// nanoseconds is not a time.Duration, which a sum over many ranks of a long job would overflow.
type nanoseconds float64

func (t nanoseconds) String() string {
	if t == 0 {
		return "0"
	}
	return units.Scaled(float64(t), 1000, "ns", "us", "ms", "s")
}

func (t nanoseconds) exact() string { return grouped(float64(t)) + " ns" }

// byteCount is exact up to 8 PiB.
type byteCount float64

func (b byteCount) String() string { return units.Bytes(float64(b)) }

func (b byteCount) exact() string { return grouped(float64(b)) + " B" }

func grouped(x float64) string {
	digits := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// percent may exceed 100: goroutines can be in calls at once.
func percent(part, whole nanoseconds) string {
	switch {
	case whole <= 0:
		return "-"
	case part >= 10*whole:
		return ">999%"
	}
	return fmt.Sprintf("%.1f%%", float64(100*part/whole))
}

// addCounts saturates instead of overflowing.
func addCounts[N ~int64](a, b N) N { return a + min(b, math.MaxInt64-a) }

func plural[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
