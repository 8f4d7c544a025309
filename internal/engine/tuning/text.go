package tuning

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/base/units"
)

// Text returns the contents of the table's file.
func (t *Table) Text() []byte {
	t = cmp.Or(t, &Table{})
	var text bytes.Buffer
	t.First.write(&text, firstLine)
	for _, s := range t.Sections {
		text.WriteByte('\n')
		s.write(&text, s.Shape.String())
		for _, r := range s.Rules {
			r.write(&text, fmt.Sprintf("%-14s %6s %6s  %-32s", r.Operation, FormatSize(r.From), FormatSize(r.Below), r.Algorithm))
		}
	}
	text.WriteByte('\n')
	t.Last.write(&text, lastLine)
	return text.Bytes()
}

func (c Comments) write(text *bytes.Buffer, line string) {
	for _, comment := range c.Above {
		fmt.Fprintln(text, comment)
	}
	fmt.Fprintln(text, strings.TrimSpace(line+"  "+c.Beside))
}

// FormatSize returns a number of bytes as a file has it.
func FormatSize(n int) string {
	if n == NoLimit {
		return noLimitWord
	}
	return units.Compact(int64(n))
}
