package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// A listing is lines that start with a package or a command, and a colon.
type listing []string

const preface = "# What tutti promises to keep, a promise a line. \"make api\" writes this file, and \"make check-api\" enforces it.\n"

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

func (l listing) without(other listing) listing {
	return slices.DeleteFunc(slices.Clone(l), func(line string) bool { return slices.Contains(other, line) })
}

func (l listing) marked(sign string) (text string) {
	for _, line := range l {
		text += sign + " " + line + "\n"
	}
	return text
}

func checkCompatible(promised, current listing) error {
	gone := promised.without(current)
	if len(gone) == 0 {
		return nil
	}
	return fmt.Errorf("%s%s\nthis change would break users: the lines marked - have gone from the API, or changed.\n"+
		"Put them back, and add the new thing beside them. To break users on purpose, run: make api BREAK_API=1",
		gone.marked("-"), current.without(promised).marked("+"))
}

func check(path string, current listing) error {
	promised, err := readListing(path)
	if err != nil {
		return err
	}
	if err := checkCompatible(promised, current); err != nil {
		return err
	}
	if added := current.without(promised); len(added) > 0 {
		return fmt.Errorf("%s\n%s is stale. If these lines are to be kept for ever, run make api and commit the result", added.marked("+"), path)
	}
	return nil
}

func rewrite(path string, current listing, force bool) error {
	if !force {
		promised, err := readListing(path)
		if err != nil {
			return err
		}
		if err := checkCompatible(promised, current); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(current.String()), 0o666)
}
