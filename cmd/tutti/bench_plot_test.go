//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bench"
)

func algorithmsOfTables(out string) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^# tutti bench .*algorithm (\S+), kernels`).FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	return names
}

// drawn runs r with --plot in a directory of its own, and returns its output and the SVG.
func (r *run) drawn() (out, svg string) {
	r.Dir, r.Args = r.t.TempDir(), append(r.Args, "-e", "64", "-n", "1", "-w", "0", "--plot", "a plot.svg")
	out = r.start().finish(0)
	data, err := os.ReadFile(filepath.Join(r.Dir, "a plot.svg"))
	require.NoError(r.t, err)
	return out, string(data)
}

func (l launcher) testBenchPlot(t *testing.T) {
	t.Run("draws auto and every algorithm", func(t *testing.T) {
		want := []string{"auto"}
		for _, a := range algo.For("allreduce") {
			want = append(want, a.String())
		}
		out, svg := l.bench(t, "allreduce --ranks 3").drawn()
		assert.Equal(t, want, algorithmsOfTables(out))
		for _, label := range append(want, "time (µs)", "bus bandwidth (GB/s)", "64 B") {
			assert.Contains(t, svg, ">"+label+"<")
		}
	})
	t.Run("all leaves out what cannot do the call, and repeats nothing", func(t *testing.T) {
		out := l.bench(t, "allreduce --ranks 2 -e 8 -n 1 --reproducible --algo doubling --algo all --algo halving,upto=64").start().finish(0)
		assert.Equal(t, []string{"auto", "doubling", "folding", "halving", "halving,upto=64"}, slices.Sorted(slices.Values(algorithmsOfTables(out))))
	})
	t.Run("under a launcher, with an array of JSON", func(t *testing.T) {
		out, svg := l.command(t, "-n", "2", l.tutti, "bench", "barrier", "--algo", "bruck", "--algo", "flat", "--json").drawn()
		var reports []bench.Report
		require.NoError(t, json.Unmarshal([]byte(out), &reports))
		require.Len(t, reports, 2)
		assert.Equal(t, []string{"bruck", "flat"}, []string{reports[0].Algorithm, reports[1].Algorithm})
		assert.Contains(t, svg, ">flat<")
	})
	t.Run("sparse", func(t *testing.T) {
		_, svg := l.bench(t, "sparse --ranks 3 --neighbours 0,2").drawn()
		for _, label := range []string{"dense", "nbx", "neighbours: 0", "neighbours: 2"} {
			assert.Contains(t, svg, ">"+label+"<")
		}
	})
	t.Run("from another host", func(t *testing.T) {
		r := l.on(t, "a:2", "allgather", "--algo", "ring", "--json")
		r.Args[1] = "bench"
		out, svg := r.drawn()
		var report bench.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report))
		assert.Contains(t, svg, ">ring<")
	})
	t.Run("a relaying rank writes no file", func(t *testing.T) {
		r := l.bench(t, "barrier -n 1 --plot missing/p.svg --"+relayFlag)
		r.start().finish(1)
		assert.Contains(t, r.stderr.String(), "cannot send the results")
		assert.NotContains(t, r.stderr.String(), "missing/p.svg")
	})
	t.Run("only rank 0 speaks of a bad path", func(t *testing.T) {
		r := l.command(t, "-n", "3", l.tutti, "bench", "barrier", "--plot", "missing/p.svg")
		assert.Empty(t, r.start().finish(1))
		assert.Equal(t, 1, strings.Count(r.stderr.String(), "cannot write missing/p.svg"))
	})
	for args, want := range map[string]string{
		"--plot p.gif":                        "end its name in .svg, .png or .pdf",
		"--plot=":                             "end its name in .svg, .png or .pdf",
		"--plot missing/p.svg":                "cannot write missing/p.svg",
		"--plot p.svg -d all":                 "change -d all to one",
		"--plot p.svg -o all":                 "change -o all to one",
		"--plot p.svg -r all":                 "change -r all to one",
		"--plot p.svg --algo all --algo nbx":  "does no reduce",
		"--algo ring --algo rung --algo flat": `unknown algorithm "rung"`,
	} {
		t.Run("refuses "+args, func(t *testing.T) { l.bench(t, "reduce --ranks 2 "+args).expectError(1, want) })
	}
}
