package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const glooName = "Gloo"

var glooVersionPart = regexp.MustCompile(`#define GLOO_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)`)

// findGloo returns the first prefix that has Gloo's headers, and their version.
func findGloo(prefixes []string) (prefix, version string, err error) {
	for _, prefix := range prefixes {
		config, err := os.ReadFile(filepath.Join(prefix, "include", "gloo", "config.h"))
		if err != nil {
			continue
		}
		var parts []string
		for _, match := range glooVersionPart.FindAllStringSubmatch(string(config), -1) {
			parts = append(parts, match[1])
		}
		return prefix, strings.Join(parts, "."), nil
	}
	return "", "", errNotFound
}

func buildGloo(ctx context.Context, prefixes []string, work string) (library, error) {
	prefix, version, err := findGloo(slices.Concat(prefixes, []string{"/usr/local", "/usr"}))
	if err != nil {
		return library{}, err
	}
	timer, lib := filepath.Join(work, "timer.gloo"), filepath.Join(prefix, "lib")
	// Gloo's sums are templates, so these flags decide whether they use the CPU's vectors.
	compile := newCommand("c++", "-std=c++17", "-O3", "-march=native", "-pthread", "-I"+filepath.Join(prefix, "include"),
		"-o", timer, timers+"gloo.cc", "-L"+lib, "-Wl,-rpath,"+lib, "-lgloo")
	if _, err := compile.output(ctx); err != nil {
		return library{}, err
	}
	commands := func(s setup, scratch string) (ranks []command) {
		for rank := range s.Ranks {
			ranks = append(ranks, command{args: append([]string{timer, scratch, strconv.Itoa(rank)}, s.timerArgs(scratch)...)})
		}
		return ranks
	}
	return library{glooName, version, glooSkipReason, commands}, nil
}

func glooSkipReason(s setup, o operation) string {
	switch {
	case s.Transport != tcp:
		return "it has no shared-memory transport"
	case o == reduceScatter || o == sendRecv || o == halo || o == many:
		return "it has no function for " + string(o)
	}
	return ""
}
