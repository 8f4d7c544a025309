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

	"github.com/tutti/tutti/test/long"
)

// A jobLinks is a launcher with the flags that choose a job's links.
type jobLinks struct {
	launcher
	flags string
}

func (w jobLinks) job(t *testing.T, ranks int, scenario string, flags ...string) *run {
	return w.command(t, slices.Concat(strings.Fields(w.flags), flags, []string{"-n", strconv.Itoa(ranks), w.rank}, strings.Fields(scenario))...)
}

// TestFaults checks, with real processes, the failures that hang or crash other libraries.
// The quick run has each on shared memory, and on one kind of network link.
func TestFaults(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	flags := map[string]string{"shm": "--transport shm", "tcp": "--transport tcp", "tls": "--transport tcp --tls", "mux": "--transport mux"}
	all := tests{}
	for _, fault := range []struct {
		name, network string
		test          func(jobLinks, *testing.T)
	}{
		{"disagreement", "tcp", jobLinks.testDisagreement},
		{"absent rank", "mux", jobLinks.testAbsentRank},
		{"kill", "mux", jobLinks.testKill},
		{"stopped peer", "tls", jobLinks.testStoppedPeer},
		{"rank 0 leaves", "tcp", jobLinks.testRankZeroLeaves},
		{"all killed", "tcp", jobLinks.testAllKilled},
		{"idle", "tls", jobLinks.testIdle},
		{"one thread", "mux", jobLinks.testOneThread},
	} {
		for _, links := range long.Pick([]string{"shm", fault.network}, []string{"shm", "tcp", "tls", "mux"}) {
			all[links+"/"+fault.name] = func(t *testing.T) { fault.test(jobLinks{l, flags[links]}, t) }
		}
	}
	all.runInParallel(t)
	w := jobLinks{launcher: l}
	tests{"stall": w.testStall, "eight jobs": w.testEightJobs}.runInParallel(t)
}

func (w jobLinks) testDisagreement(t *testing.T) {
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

func (w jobLinks) testAbsentRank(t *testing.T) {
	assert.Equal(t, slices.Repeat([]string{"peer 3 named true lost false deadline true"}, 5), w.job(t, 6, "never").sortedLines())
}

func (w jobLinks) testKill(t *testing.T) {
	for _, scenario := range []string{"during", "unconnected"} {
		r := w.job(t, 4, scenario, "--keep-going")
		assert.Equal(t, strings.Repeat("peer 2 named true lost true in time\n", 3), r.start().finish(0), scenario)
	}
}

func (w jobLinks) testStoppedPeer(t *testing.T) {
	for _, scenario := range []string{"abort receive", "abort allreduce", "close receive", "close allreduce", "close backlog"} {
		assert.Equal(t, []string{"true in time clean true"}, w.job(t, 2, "escape "+scenario).sortedLines(), scenario)
	}
}

func (w jobLinks) testRankZeroLeaves(t *testing.T) {
	want := strings.Repeat("peer 0 named true lost true closed true\n", 3)
	assert.Equal(t, want, w.job(t, 4, "leave return").start().finish(0))
	r := w.job(t, 4, "leave panic")
	assert.Equal(t, want, r.start().finish(2))
	assert.Contains(t, r.stderr.String(), "panic: rank 0 is out of ideas")
}

// Shared memory has no name, so none is left behind, whenever the ranks die. finish checks for files.
func (w jobLinks) testAllKilled(t *testing.T) {
	r := w.job(t, 3, "await").start()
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

func (w jobLinks) testIdle(t *testing.T) {
	lines := w.job(t, 4, "idle").sortedLines()
	assert.Len(t, lines, 4)
	for _, line := range lines {
		percent, err := strconv.Atoi(line)
		require.NoError(t, err)
		assert.Less(t, percent, 5)
	}
}

func (w jobLinks) testOneThread(t *testing.T) {
	r := w.job(t, 6, "brief")
	r.Env = append(r.Env, "GOMAXPROCS=1")
	assert.Equal(t, slices.Repeat([]string{"right with 1 thread"}, 6), r.sortedLines())
}

func (w jobLinks) testStall(t *testing.T) {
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

func (w jobLinks) testEightJobs(t *testing.T) {
	var runs []*run
	for range 8 {
		runs = append(runs, w.job(t, 2, "brief").start())
	}
	for _, r := range runs {
		assert.Equal(t, 2, strings.Count(r.finish(0), "right"))
	}
}
