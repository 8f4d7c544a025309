package bench

import (
	"fmt"
	"strconv"
)

const (
	rowFormat    = "%1s%11v  %12v  %10v  %6v  %5v"
	timingFormat = "  %10v  %7v  %7v  %6v"
)

// Heading returns the comment lines that go above a table of rows.
func Heading() string {
	return fmt.Sprintf("#%78s%36s\n", "out-of-place", "in-place") +
		fmt.Sprintf(rowFormat+timingFormat+timingFormat+"\n", "#", "size", "count", "type", "redop", "root",
			"time", "algbw", "busbw", "#wrong", "time", "algbw", "busbw", "#wrong") +
		fmt.Sprintf(rowFormat+timingFormat+"  %10v  %7v  %7v", "#", "(B)", "(elements)", "", "", "",
			"(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)")
}

// String returns the row in the 13 columns of nccl-tests.
func (r Row) String() string {
	return fmt.Sprintf(rowFormat, "", r.Size, r.Count, r.Type, r.Op, r.Root) + r.OutOfPlace.columns() + r.InPlace.columns()
}

func (t Timing) columns() string {
	wrong := "N/A"
	if t.Wrong != nil {
		wrong = strconv.FormatInt(*t.Wrong, 10)
	}
	fixed := func(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }
	return fmt.Sprintf(timingFormat, fixed(t.Microseconds), fixed(t.AlgBandwidth), fixed(t.BusBandwidth), wrong)
}

// Summary returns the comment lines that go below the table.
func (r *Report) Summary() string {
	verdict := "OK"
	if r.Wrong > 0 {
		verdict = "FAILED"
	}
	return fmt.Sprintf("# Out of bounds values : %d %s\n# Avg bus bandwidth    : %.6g", r.Wrong, verdict, r.AverageBus)
}
