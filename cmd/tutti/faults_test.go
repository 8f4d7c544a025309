//go:build linux

package main

import (
	"bufio"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A wiring is a launcher with the flags that choose a job's links.
type wiring struct {
	launcher
	flags string
}

func (w wiring) job(t *testing.T, ranks int, scenario string, flags ...string) *run {
	return w.command(t, slices.Concat(strings.Fields(w.flags), flags, []string{"-n", strconv.Itoa(ranks), w.rank}, strings.Fields(scenario))...)
}

// TestFaults checks, with real processes, the failures that hang or crash other libraries.
func TestFaults(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	for links, flags := range map[string]string{"shm": "--transport shm", "tcp": "--transport tcp", "tls": "--transport tcp --tls", "mux": "--transport mux"} {
		t.Run(links, func(t *testing.T) {
			t.Parallel()
			w := wiring{l, flags}
			tests{
				"disagreement": w.testDisagreement, "absent rank": w.testAbsentRank, "kill": w.testKill, "stopped peer": w.testStoppedPeer,
				"rank 0 leaves": w.testRankZeroLeaves, "all killed": w.testAllKilled, "idle": w.testIdle, "one thread": w.testOneThread,
			}.runInParallel(t)
		})
	}
	w := wiring{launcher: l}
	tests{"stall": w.testStall, "eight jobs": w.testEightJobs}.runInParallel(t)
}

func (w wiring) testDisagreement(t *testing.T) {
	for about, sides := range map[string][]string{
		"count": {"409600", "409598"}, "algorithm": {"409600", " 8 "}, "type": {"float32", "int32"},
		"reduction": {"sum", "max"}, "operation": {"allreduce", "allgather"}, "root": {"root 0", "root 3"},
	} {
		lines := w.job(t, 4, "disagree "+about).sortedLines()
		assert.Len(t, lines, 4, about)
		for _, line := range lines {
			_, account, ok := strings.Cut(line, "collective 2 ")
			assert.True(t, ok && strings.HasPrefix(line, "mismatch true in time"), line)
			for _, part := range append(sides, "rank 3") {
				assert.Contains(t, account, part)
			}
			assert.Regexp(t, `ranks? [012]`, account)
		}
	}
}

func (w wiring) testAbsentRank(t *testing.T) {
	assert.Equal(t, slices.Repeat([]string{"peer 3 named true lost false deadline true"}, 5), w.job(t, 6, "never").sortedLines())
}

func (w wiring) testKill(t *testing.T) {
	for _, scenario := range []string{"amid", "stranger"} {
		r := w.job(t, 4, scenario, "--keep-going")
		assert.Equal(t, strings.Repeat("peer 2 named true lost true in time\n", 3), r.start().finish(0), scenario)
	}
}

func (w wiring) testStoppedPeer(t *testing.T) {
	for _, scenario := range []string{"abort receive", "abort allreduce", "close receive", "close allreduce", "close backlog"} {
		assert.Equal(t, []string{"true in time clean true"}, w.job(t, 2, "escape "+scenario).sortedLines(), scenario)
	}
}

func (w wiring) testRankZeroLeaves(t *testing.T) {
	want := strings.Repeat("peer 0 named true lost true closed true\n", 3)
	assert.Equal(t, want, w.job(t, 4, "leave return").start().finish(0))
	r := w.job(t, 4, "leave panic")
	assert.Equal(t, want, r.start().finish(2))
	assert.Contains(t, r.stderr.String(), "panic: rank 0 is out of ideas")
}

// What has no name cannot be left behind, whenever the ranks die. finish looks for files.
func (w wiring) testAllKilled(t *testing.T) {
	r := w.job(t, 3, "doomed").start()
	pids, segments := []string{r.line(), r.line(), r.line()}, 0
	for _, pid := range pids {
		maps, err := os.ReadFile("/proc/" + pid + "/maps")
		require.NoError(t, err)
		for line := range strings.Lines(string(maps)) {
			if shared := strings.HasSuffix(strings.Fields(line)[1], "s"); shared {
				assert.Contains(t, line, "/memfd:")
				segments++
			}
		}
	}
	if strings.Contains(w.flags, "shm") {
		assert.GreaterOrEqual(t, segments, len(pids))
	}
	time.Sleep(rand.N(20 * time.Millisecond))
	for _, pid := range pids {
		number, err := strconv.Atoi(pid)
		require.NoError(t, err)
		assert.NoError(t, syscall.Kill(number, syscall.SIGKILL))
	}
	r.finish(137)
	assertGone(t, pids)
}

func (w wiring) testIdle(t *testing.T) {
	lines := w.job(t, 4, "idle").sortedLines()
	assert.Len(t, lines, 4)
	for _, line := range lines {
		percent, err := strconv.Atoi(line)
		require.NoError(t, err)
		assert.Less(t, percent, 5)
	}
}

func (w wiring) testOneThread(t *testing.T) {
	r := w.job(t, 6, "brief")
	r.Env = append(r.Env, "GOMAXPROCS=1")
	assert.Equal(t, slices.Repeat([]string{"right with 1 thread"}, 6), r.sortedLines())
}

func (w wiring) testStall(t *testing.T) {
	r := w.job(t, 3, "late")
	r.Env, r.Stderr = append(r.Env, "TUTTI_STALL=300ms", "TUTTI_LOG="), r.Stdout
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	warning := ""
	for lines := bufio.NewScanner(r.start().lines); !strings.Contains(warning, "barrier") && lines.Scan(); {
		warning = lines.Text()
	}
	require.NoError(t, stdin.Close())
	r.finish(0)
	for _, part := range []string{"WARN", `"call": "barrier"`, `"absent": "rank 1"`, "rank 1: collective 1, allreduce"} {
		assert.Contains(t, warning, part)
	}
}

func (w wiring) testEightJobs(t *testing.T) {
	var runs []*run
	for range 8 {
		runs = append(runs, w.job(t, 2, "brief").start())
	}
	for _, r := range runs {
		assert.Equal(t, 2, strings.Count(r.finish(0), "right"))
	}
}
