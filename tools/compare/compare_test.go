package main

import (
	"encoding/xml"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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
	assert.Equal(t, []size{4 * kib, 2 * mib}, p.sizesOf(many))

	for line, complaint := range map[string]string{
		"-transports mux": "not one of shm, tcp", "-ops scan": "not one of allreduce", "-ranks 1": "2 or more", "-rounds 0": "at least 1",
		"-sizes 6": "not a size", "-sizes 0": "not a size", "-sizes 32,": "not a size", "-sizes 1025M": "not a size",
		"-ranks 9": "32 B is less than an element", "-ops many -sizes 32,252": "many needs at least 256 B",
	} {
		_, err := parsePlan(line)
		assert.ErrorContains(t, err, complaint, line)
	}
}

// fakeJob has a rank for each of the seconds that a call is to take. The first logs its orders.
func fakeJob(t *testing.T, name string, log func(name string, calls int), seconds ...float64) *job {
	j := &job{name: name}
	for rank, each := range seconds {
		near, far := net.Pipe()
		t.Cleanup(func() { assert.NoError(t, near.Close()) })
		j.ranks = append(j.ranks, near)
		go func() {
			var o operation
			var bytes, calls int
			for {
				if _, err := fmt.Fscanln(far, &o, &bytes, &calls); err != nil {
					return
				}
				if rank == 0 {
					log(name, calls)
				}
				fmt.Fprintln(far, each*float64(calls))
			}
		}()
	}
	return j
}

func TestJobsTakeShuffledTurnsAndThenCheckTheirResults(t *testing.T) {
	const rounds, quick, slow = 40, 1.0 / (1 << 20), 0.5
	var turns []string
	log := func(name string, calls int) { turns = append(turns, fmt.Sprint(name, calls)) }
	p := point{halo, kib, map[string][]float64{}}
	require.NoError(t, takeTurns(p, []*job{fakeJob(t, "A", log, quick/2, quick), fakeJob(t, "B", log, slow, quick)}, rounds))
	assert.Equal(t, map[string][]float64{
		"A": slices.Repeat([]float64{quick * 1e6}, rounds), "B": slices.Repeat([]float64{slow * 1e6}, rounds),
	}, p.Microseconds, "each time is the slowest rank's")

	var orders []string
	for round := range slices.Chunk(turns[len(turns)-2*rounds-2:len(turns)-2], 2) {
		orders = appendNew(orders, strings.Join(round, " "))
	}
	assert.ElementsMatch(t, []string{"A20971 B2", "B2 A20971"}, orders, "20 ms of calls, or the fewest")
	assert.Equal(t, []string{"A0", "B0"}, turns[len(turns)-2:])
}

func TestAJobThatFailsToStartSaysWhy(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the launcher is a shell script")
	}
	l := library{commands: func(setup, string) []command { return []command{newCommand("sh", "-c", "echo $((6*7)) slots; exit 1")} }}
	_, err := l.start(t.Context(), setup{shm, 2})
	assert.ErrorContains(t, err, "42 slots")
}

// example has speed-ups of 4 and 1/2 on shared memory, and of 2 on TCP.
func example() results {
	return results{"a <machine>", map[string]string{"A": "1", "B": "2"}, 3, []comparison{
		{setup{shm, 2}, []point{
			{"reduce", 32, map[string][]float64{"A": {8, 1, 27}, "B": {10, 350, 15}, tuttiName: {2, 70, 3}}},
			{"reduce", kib, map[string][]float64{"A": {9, 9}, "B": {2, 4}, tuttiName: {6, 6}}},
		}},
		{setup{tcp, 3}, []point{{barrier, 0, map[string][]float64{"B": {2}, tuttiName: {1}}}}},
	}}
}

func TestASpeedupIsTheLeastMedianOfThePeersRatios(t *testing.T) {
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
		start + `"A": [], "tutti": [1]` + end, start + `"A": [1], "tutti": [0]` + end, start + `"A": [1], "tutti": [1, 1]` + end,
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
