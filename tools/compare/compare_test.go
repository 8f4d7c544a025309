package main

import (
	"encoding/xml"
	"flag"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parsePlan(line string) (plan, error) {
	p, flags := defaultPlan(), flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	p.addFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return p, err
	}
	return p, p.check()
}

func TestFlagsChooseThePoints(t *testing.T) {
	p, err := parsePlan("-transports tcp -ranks 4,2,4 -ops barrier,reduce -sizes 100,4K,2M")
	require.NoError(t, err)
	assert.Equal(t, []setup{{tcp, 4}, {tcp, 2}}, p.setups())
	assert.Equal(t, "100 B, 4 KiB, 2 MiB", commaSeparated(p.sizesOf("reduce")))
	assert.Equal(t, []size{0}, p.sizesOf(barrier))

	for line, complaint := range map[string]string{
		"-transports mux": "not one of shm, tcp", "-ops scan": "not one of allreduce", "-ranks 1": "2 or more", "-runs 0": "at least 1",
		"-sizes 6": "not a size", "-sizes 0": "not a size", "-sizes 32,": "not a size", "-sizes 1025M": "not a size",
		"-ranks 9": "32 B is less than an element",
	} {
		_, err := parsePlan(line)
		assert.ErrorContains(t, err, complaint, line)
	}
}

func TestParseTimes(t *testing.T) {
	times, err := parseTimes("a warning\ntimed 32 0.25\ntimed out\ntimed 1024 17.5\n", []size{32, kib})
	require.NoError(t, err)
	assert.Equal(t, []float64{0.25, 17.5}, times)

	for _, output := range []string{"", "timed 64 1\n", "timed 32 1\ntimed 32 1\n", "timed 32 0.0000\n", "timed 32 nan\n"} {
		_, err := parseTimes(output, []size{32})
		assert.ErrorContains(t, err, "expected one time for each of 32 B", output)
	}
}

// example has speed-ups of 4 and 1/2 on shared memory, and of 2 on TCP.
func example() results {
	return results{"a <machine>", map[string]string{"A": "1", "B": "2"}, 3, []comparison{
		{setup{shm, 2}, []point{
			{"reduce", 32, map[string][]float64{"A": {9, 1, 8}, "B": {10, 10, 10}, tuttiName: {2, 70, 1}}},
			{"reduce", kib, map[string][]float64{"A": {9}, "B": {2, 4}, tuttiName: {6}}},
		}},
		{setup{tcp, 3}, []point{{barrier, 0, map[string][]float64{"B": {2}, tuttiName: {1}}}}},
	}}
}

func TestSpeedupsAreOverTheFastestPeersMedian(t *testing.T) {
	c := example().Comparisons[0]
	assert.InDelta(t, 4, float64(c.Points[0].speedup()), 1e-9)
	assert.Equal(t, "shm, 2 ranks: geometric mean 1.41, worst point 0.50 (reduce, 1 KiB), slower at 1 of 2 points", c.summary())
}

func TestALossNeverReadsAsADraw(t *testing.T) {
	assert.Equal(t, "0.99, 1.00", commaSeparated([]speedup{0.999, 1}))
}

func TestMarkdown(t *testing.T) {
	assert.Equal(t, `| Speed-up | shm, 2 ranks | tcp, 3 ranks |
|---|---|---|
| reduce | 1.41 | - |
| barrier | - | 2.00 |
| **Geometric mean** | **1.41** | **2.00** |
| Worst point | 0.50 (reduce, 1 KiB) | 2.00 (barrier) |
| Points lost | 1 of 2 | 0 of 1 |
| Against | A, B | B |

A 1, B 2; on a <machine>.
`, markdown(example()))
}

func TestTheChartMarksEachLoss(t *testing.T) {
	barrierOnly := example()
	barrierOnly.Comparisons = barrierOnly.Comparisons[1:]
	dir := t.TempDir()
	require.NoError(t, barrierOnly.save(dir))
	require.NoError(t, example().save(dir))
	svg, err := os.ReadFile(filepath.Join(dir, chartFile))
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal(svg, new(struct{})))
	assert.Equal(t, 1, strings.Count(strings.ToLower(string(svg)), lossColour.String()))
	assert.Regexp(t, `fill:#FFFFFF">0\.50<`, string(svg))
	assert.Regexp(t, `px">4\.00<`, string(svg))
}

func TestResultsLoadOnlyIfWhole(t *testing.T) {
	dir := t.TempDir()
	r := example()
	require.NoError(t, r.save(dir))
	loaded, err := loadResults(filepath.Join(dir, resultsFile))
	require.NoError(t, err)
	assert.Equal(t, r, loaded)

	const start, end = `{"comparisons": [{"points": [{"microseconds": {`, `}}]}]}`
	for _, text := range []string{
		`[`, `{}`, `{"comparisons": [{}]}`, start + `"tutti": [1]` + end, start + `"A": [1], "B": [1]` + end,
		start + `"A": [], "tutti": [1]` + end, start + `"A": [1], "tutti": [0]` + end,
	} {
		path := filepath.Join(dir, "broken.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		_, err := loadResults(path)
		assert.ErrorContains(t, err, "is not the results of a comparison", text)
	}
}

func TestEachMPIIsKnownByItsBanner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the launchers are shell scripts")
	}
	dir := t.TempDir()
	install := func(suffix, banner string) {
		for _, name := range []string{"mpicc", "mpiexec"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name+suffix), []byte("#!/bin/sh\necho '"+banner+"'\n"), 0o777))
		}
	}
	install("", "HYDRA build details:\n    Version:     4.0.2")
	found, err := mpich.find(t.Context(), []string{t.TempDir(), dir})
	require.NoError(t, err)
	assert.Equal(t, mpiInstallation{filepath.Join(dir, "mpicc"), filepath.Join(dir, "mpiexec"), "4.0.2"}, found)
	_, err = openMPI.find(t.Context(), []string{dir})
	require.ErrorIs(t, err, errNotFound)

	install(".openmpi", "mpiexec.openmpi (OpenRTE) 4.1.4")
	found, err = openMPI.find(t.Context(), []string{dir})
	require.NoError(t, err)
	assert.Equal(t, "4.1.4", found.version)
}
