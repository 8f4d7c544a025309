package tuning

import (
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/base/units"
)

const noLimitWord = "max"

// FormatSize returns a number of bytes as a file has it.
func FormatSize(n int) string {
	if n == NoLimit {
		return noLimitWord
	}
	return units.Compact(int64(n))
}

func parseSize(column, text string) (int, error) {
	if strings.EqualFold(text, noLimitWord) {
		return NoLimit, nil
	}
	n, ok := units.Parse(text)
	if !ok || n > NoLimit {
		return 0, fmt.Errorf("%s is %.40q; give a whole number of bytes such as 0, 512, 64K or 16M, or %s for no limit", column, text, noLimitWord)
	}
	return int(n), nil
}
