package bench

import (
	"fmt"
	"strconv"
)

const (
	rowFormat    = "%1s%11v  %12v  %10v  %6v  %5v"
	timingFormat = "  %10v  %7v  %7v  %6v"
	sparseFormat = "%1s%11v  %12v  %20v  %12v  %8v  %6v"

	notApplicable = "N/A"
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
	return fmt.Sprintf(timingFormat, fixed(t.Microseconds), fixed(t.AlgBandwidth), fixed(t.BusBandwidth), wrongColumn(t.Wrong))
}

// Summary returns the comment lines that go below the table.
func (r *Report) Summary() string {
	return fmt.Sprintf("# Out of bounds values : %s\n# Avg bus bandwidth    : %.6g", verdict(r.Wrong), r.AverageBus)
}

// SparseHeading returns the comment lines that go above a table of sparse rows.
func SparseHeading() string {
	return fmt.Sprintf(sparseFormat+"\n", "#", "neighbours", "size", "protocol", "time", "speed-up", "#wrong") +
		fmt.Sprintf("#%25s%36s", "(B)", "(us)")
}

// String returns the row in 6 columns.
func (r SparseRow) String() string {
	speedUp := notApplicable
	if r.SpeedUp != nil {
		speedUp = fixed(*r.SpeedUp)
	}
	return fmt.Sprintf(sparseFormat, "", r.Neighbours, r.Size, r.Protocol, fixed(r.Microseconds), speedUp, wrongColumn(r.Wrong))
}

// Summary returns the comment line that goes below the table.
func (r *SparseReport) Summary() string { return "# Wrong messages : " + verdict(r.Wrong) }

func fixed(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }

func wrongColumn(wrong *int64) string {
	if wrong == nil {
		return notApplicable
	}
	return strconv.FormatInt(*wrong, 10)
}

func verdict(wrong int64) string {
	if wrong > 0 {
		return fmt.Sprintf("%d FAILED", wrong)
	}
	return "0 OK"
}
