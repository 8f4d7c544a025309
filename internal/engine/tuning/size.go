package tuning

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	units       = "KMG"
	noLimitWord = "max"
)

// FormatSize returns a number of bytes as a file has it.
func FormatSize(n int) string {
	if n == NoLimit {
		return noLimitWord
	}
	suffix := ""
	for i := 0; i < len(units) && n > 0 && n%1024 == 0; i++ {
		n, suffix = n/1024, units[i:i+1]
	}
	return strconv.Itoa(n) + suffix
}

func parseSize(column, text string) (int, error) {
	if strings.EqualFold(text, noLimitWord) {
		return NoLimit, nil
	}
	upper := strings.ToUpper(text)
	digits := strings.TrimRight(upper, units+"IB")
	unit, known := map[string]int{
		"": 1, "B": 1, "K": 1 << 10, "KB": 1 << 10, "KIB": 1 << 10, "M": 1 << 20, "MB": 1 << 20, "MIB": 1 << 20,
		"G": 1 << 30, "GB": 1 << 30, "GIB": 1 << 30,
	}[upper[len(digits):]]
	n, err := strconv.Atoi(digits)
	if !known || err != nil || n < 0 || n > NoLimit/unit {
		return 0, fmt.Errorf("%s is %.40q; give a whole number of bytes such as 0, 512, 64K or 16M, or %s for no limit", column, text, noLimitWord)
	}
	return n * unit, nil
}
