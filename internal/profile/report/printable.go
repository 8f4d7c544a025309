package report

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// printable escapes the characters that could control a terminal, hide text or reverse its direction.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func columnsOfRune(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// columnsOf returns an upper bound on the width of text in a terminal.
func columnsOf(text string) (columns int) {
	for _, r := range text {
		columns += columnsOfRune(r)
	}
	return columns
}

// splitAt returns the longest start of text that fits in so many columns, and the rest.
func splitAt(text string, columns int) (start, rest string) {
	for i, r := range text {
		columns -= columnsOfRune(r)
		if columns < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func clip(text string, columns int) string {
	if columnsOf(text) <= columns {
		return text
	}
	start, _ := splitAt(text, columns-len("..."))
	return start + "..."
}

// wrap breaks text into lines of at least two columns, at spaces where it can.
func wrap(text string, columns int) (lines []string) {
	for {
		line, rest := splitAt(text, columns)
		if rest == "" {
			return append(lines, line)
		}
		if space := strings.LastIndexByte(text[:len(line)+1], ' '); space > 0 {
			line, rest = text[:space], text[space+1:]
		}
		lines, text = append(lines, line), rest
		if rest == "" {
			return lines
		}
	}
}
