package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
)

func (f *benchFlags) registerSparse(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.neighbours, "neighbours", nil,
		"for sparse: how many others each rank sends to, as a `list` such as 1,6,26 (also --neighbors; default 6, or ranks-1 if less)")
	flags.StringArrayVar(&f.protocols, "protocol", nil, fmt.Sprintf("for sparse: a `list` from all, dense, auto and %v,\n"+
		"as in dense,nbx or bruck,radix=4; it may be repeated (also --algo; default all)", algo.For(bench.Sparse)))
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "neighbors" {
			name = "neighbours"
		}
		return pflag.NormalizedName(name)
	})
}

// checkSparseFlags refuses the flags that sparse would ignore.
func checkSparseFlags(flags *pflag.FlagSet) error {
	for _, unused := range []struct{ flag, because string }{
		{"op", "reduces nothing"},
		{"wide", "reduces nothing"},
		{"reproducible", "reduces nothing"},
		{"datatype", "sends bytes"},
		{"root", "has no root"},
		{"memory", "uses plain memory"},
		{"local_register", "uses plain memory"},
		{"device", "takes no device buffers"},
		{"require-gpu", "takes no device buffers"},
	} {
		if flag := flags.Lookup(unused.flag); flag.Changed {
			name := "--" + flag.Name
			if flag.Shorthand != "" {
				name = fmt.Sprintf("-%s (%s)", flag.Shorthand, name)
			}
			return fmt.Errorf("sparse %s; leave out %s", unused.because, name)
		}
	}
	return nil
}

func parseNeighbours(lists []string) ([]int, error) {
	var counts []int
	for _, list := range lists {
		for field := range strings.SplitSeq(list, ",") {
			count, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil {
				return nil, fmt.Errorf("--neighbours: %q is not a number of ranks; give a list such as 1,6,26", field)
			}
			counts = append(counts, count)
		}
	}
	return counts, nil
}

// splitProtocols cuts lists at their commas, but leaves a parameter such as radix=4 with the protocol before it.
func splitProtocols(lists []string) []string {
	var protocols []string
	for _, list := range lists {
		for i, field := range strings.Split(list, ",") {
			if i > 0 && strings.Contains(field, "=") {
				protocols[len(protocols)-1] += "," + field
			} else {
				protocols = append(protocols, field)
			}
		}
	}
	return protocols
}
