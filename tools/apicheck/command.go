package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// listCommand builds a cobra program, and lists the commands and flags that its help shows.
func listCommand(source string) (lines listing, err error) {
	dir, err := os.MkdirTemp("", "apicheck")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if _, err := output("go", "build", "-ldflags=-s", "-o", dir, source); err != nil {
		return nil, err
	}
	name := filepath.Base(source)
	return listHelp([]string{name}, func(words []string) (string, error) {
		return output(filepath.Join(dir, name), slices.Concat(words[1:], []string{"--help"})...)
	})
}

var (
	commandTable = regexp.MustCompile(`\nAvailable Commands:\n((?:  .*\n)+)`)
	flagRow      = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)( \S)?`)
)

func listHelp(words []string, helpOf func(words []string) (string, error)) (listing, error) {
	help, err := helpOf(words)
	if err != nil {
		return nil, err
	}
	prefix := strings.Join(words, " ") + ": "
	lines := listing{prefix + "command"}
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, row := range flagRow.FindAllStringSubmatch(flags, -1) {
		short, long, value := row[1], row[2], row[3]
		if value != "" {
			value = " VALUE"
		}
		lines = append(lines, prefix+"flag "+long+value)
		if short != "" {
			lines = append(lines, prefix+"flag "+short+" is "+long)
		}
	}
	table := commandTable.FindStringSubmatch(help)
	if table == nil {
		return lines, nil
	}
	for row := range strings.Lines(table[1]) {
		name := strings.Fields(row)[0]
		if name == "help" || name == "completion" { // cobra's own
			continue
		}
		more, err := listHelp(slices.Concat(words, []string{name}), helpOf)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
	}
	return lines, nil
}

func output(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(out), nil
}
