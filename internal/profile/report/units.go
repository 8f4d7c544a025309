package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tutti/tutti/internal/base/units"
)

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
