//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobsWithinJobs(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	tests{"in turn": l.testProgramsInTurn, "child": l.testChildOfARank, "nested": l.testNestedJob}.runInParallel(t)
}

func (l launcher) testProgramsInTurn(t *testing.T) {
	r := l.on(t, "localhost,a", "--transport", "mux", "sh", "-ec", `for word in a b c; do "$0" place $word; done`, l.rank)
	assert.Equal(t, []string{"a 0 2", "a 1 2", "b 0 2", "b 1 2", "c 0 2", "c 1 2"}, r.sortedLines())

	r = l.command(t, "-n", "2", "sh", "-c", `"$0" place a; test $TUTTI_RANK = 1 || "$0" place b`, l.rank).start()
	r.finish(1)
	assert.Contains(t, r.stderr.String(), "rank 1 exited without joining the job")
}

func (l launcher) testChildOfARank(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "profile.json")
	assert.Equal(t, []string{"child 0 1"}, l.command(t, "-n", "2", "--profile", profile, l.rank, "child", l.rank, "place", "child").sortedLines())
	text, err := os.ReadFile(profile)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"size":2`)

	// An inner launcher's variables count, although the outer one's come first in the list.
	const asMPIRun = `for r in 0 1 2; do OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=$TMPDIR "$0" place mpi & done; wait`
	assert.Equal(t, []string{"mpi 0 3", "mpi 1 3", "mpi 2 3"}, l.command(t, "-n", "1", "sh", "-c", asMPIRun, l.rank).sortedLines())
}

func (l launcher) testNestedJob(t *testing.T) {
	const show = `echo "$TUTTI_TRANSPORT $TUTTI_STALL [$TUTTI_LISTEN$TUTTI_PROFILE$TUTTI_MIN_RANKS$TUTTI_JOIN]"; exec "$0" place inner`
	r := l.on(t, "localhost,a", "--transport", "tcp", "--max-restarts", "1", "--profile", filepath.Join(t.TempDir(), "profile.json"),
		l.rank, "child", l.tutti, "run", "-n", "2", "sh", "-c", show, l.rank).with("TUTTI_STALL=9s")
	assert.Equal(t, []string{"auto 9s []", "auto 9s []", "inner 0 2", "inner 1 2"}, r.sortedLines())

	out := l.command(t, "-n", "1", "sh", "-c", `"$0" bench barrier -n 1 --ranks 2; exit`, l.tutti).start().finish(0)
	assert.Contains(t, out, "ranks 2,")
}
