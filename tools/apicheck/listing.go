package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// A listing is lines that start with a package or a command, and a colon.
type listing []string

const preface = "# What tutti promises to keep besides the Go types in go/, a promise a line.\n" +
	"# \"make api\" writes this file, and \"make check-api\" enforces it.\n"

func (l listing) String() string {
	var b strings.Builder
	b.WriteString(preface)
	var section string
	for _, line := range l {
		if owner, _, _ := strings.Cut(line, ":"); owner != section {
			section = owner
			b.WriteString("\n")
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}

func readListing(path string) (l listing, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; restore it from git", err)
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			l = append(l, line)
		}
	}
	return l, nil
}

// changesTo counts a line that has gone as an incompatible change, and a new one as compatible.
func (l listing) changesTo(current listing) (changes []apidiff.Change) {
	for _, line := range l {
		if !slices.Contains(current, line) {
			changes = append(changes, apidiff.Change{Message: line + ": removed"})
		}
	}
	for _, line := range current {
		if !slices.Contains(l, line) {
			changes = append(changes, apidiff.Change{Message: line + ": added", Compatible: true})
		}
	}
	return changes
}
