package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	lineColumns    = 120
	maxCellColumns = 20 // with the longest numbers, a row then just fits
	gap            = "  "
)

// WriteText writes the summary for a terminal of 120 columns.
func (s *Summary) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	if warnings := s.warnings(); len(warnings) > 0 {
		writeParagraphs(out, warnings)
		fmt.Fprintln(out)
	}
	for _, f := range s.facts() {
		writeHanging(out, fmt.Sprintf("%-15s", f.Label), f.Value)
	}
	if len(s.job.Ranks) > 0 {
		fmt.Fprintf(out, "\n%s\n", s.verdict())
		s.whole.part().writeTables(out)
	}
	if notes := s.notes(); len(notes) > 0 {
		fmt.Fprintln(out)
		writeParagraphs(out, notes)
	}
	for _, region := range s.regionsInOrder() {
		p := region.part()
		fmt.Fprintf(out, "\n%s\n", strings.Repeat("-", lineColumns))
		writeHanging(out, "region ", p.Title+": "+p.About)
		p.writeTables(out)
	}
	return out.Flush()
}

func writeParagraphs(out io.Writer, paragraphs []string) {
	for _, paragraph := range paragraphs {
		fmt.Fprintln(out, strings.Join(wrap(paragraph, lineColumns-len(gap)), "\n"+gap))
	}
}

// writeHanging wraps text to the right of lead.
func writeHanging(out io.Writer, lead, text string) {
	indent := columnsOf(lead)
	lines := wrap(text, lineColumns-indent)
	fmt.Fprintln(out, strings.TrimRight(lead+strings.Join(lines, "\n"+strings.Repeat(" ", indent)), " "))
}

func (p part) writeTables(out io.Writer) {
	for _, t := range []table{p.Times, p.Calls} {
		if len(t.Rows) > 0 {
			fmt.Fprintln(out)
			t.write(out)
		}
	}
}

// write aligns the columns, and wraps the last.
func (t table) write(out io.Writer) {
	heading := make([]cell, len(t.Columns))
	for i, c := range t.Columns {
		heading[i].Text = c.Title
	}
	rows, widths := append([][]cell{heading}, t.Rows...), make([]int, len(t.Columns))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], min(columnsOf(c.Text), maxCellColumns))
		}
	}
	for _, row := range rows {
		var lead, last string
		for i, c := range row {
			text := clip(c.Text, widths[i])
			padding := strings.Repeat(" ", widths[i]-columnsOf(text))
			switch {
			case t.Columns[i].Numeric:
				lead += padding + text + gap
			case i < len(row)-1:
				lead += text + padding + gap
			default:
				last = c.Text
			}
		}
		writeRow(out, strings.TrimSuffix(lead, gap), last)
	}
}

// writeRow gives the last cell a line of its own rather than break a word of it.
func writeRow(out io.Writer, lead, last string) {
	room := lineColumns - columnsOf(lead+gap)
	switch {
	case strings.TrimSpace(last) == "":
		fmt.Fprintln(out, strings.TrimRight(lead, " "))
	case room < 2 || slices.ContainsFunc(strings.Split(last, " "), func(word string) bool { return columnsOf(word) > room }):
		fmt.Fprintln(out, strings.TrimRight(lead, " "))
		writeHanging(out, gap+gap, last)
	default:
		writeHanging(out, lead+gap, last)
	}
}
