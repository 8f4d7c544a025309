//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRestarts(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	tests{
		"ranks": l.testReplacedRanks, "host": l.testReplacedHost, "too many": l.testTooManyLosses,
		"before forming": l.testLossBeforeForming, "nobody admits": l.testNobodyAdmits, "stopped": l.testReplacedWhenStopped,
	}.runInParallel(t)
}

// once starts a script for the scenario "steps" that replacements skip.
const once = `test "$TUTTI_JOIN" && exit; `

func (l launcher) testReplacedRanks(t *testing.T) {
	r := l.on(t, "localhost,a:2", "--max-restarts", "2", l.rank, "steps", once+"case $TUTTI_RANK in 0) kill -9 $PPID;; 2) exit 3;; esac").with("HOST=")
	assert.Equal(t, []string{
		`rank 0 of 3 on "", local 0, join "1"`, `rank 1 of 3 on "a", local 0, join ""`, `rank 2 of 3 on "a", local 1, join "1"`,
	}, r.sortedLines())
	assert.Regexp(t, `tutti: rank 0 was killed by signal 9 \(killed\); restarting rank 0 \([12] of 2\)`, r.stderr.String())
	assert.Regexp(t, `tutti: rank 2 exited with code 3 on host a; restarting rank 2 on host a \([12] of 2\)`, r.stderr.String())
}

func (l launcher) testReplacedHost(t *testing.T) {
	r := l.on(t, "a,b", "--max-restarts", "1", l.rank, "steps", once+"test $HOST = b || { kill -9 $SSH_PID; exec sleep 60; }")
	assert.Equal(t, []string{`rank 0 of 2 on "b", local 1, join "1"`, `rank 1 of 2 on "b", local 0, join ""`}, r.sortedLines())
	assert.Regexp(t, `tutti: lost host a, and with it rank 0: .*; restarting rank 0 on host b \(1 of 1\)`, r.stderr.String())
}

func (l launcher) testReplacedWhenStopped(t *testing.T) {
	r := l.command(t, "-n", "3", "--max-restarts", "1", l.rank, "steps", once+"test $TUTTI_RANK != 1 || kill -STOP $PPID").with("TUTTI_SILENCE=2s", "HOST=")
	assert.Contains(t, r.sortedLines(), `rank 1 of 3 on "", local 1, join "1"`)
	assert.Contains(t, r.stderr.String(), "tutti: rank 1 has been stopped for 2s; killing it\n")
}

func (l launcher) testTooManyLosses(t *testing.T) {
	r := l.command(t, "-n", "2", "--max-restarts", "1", l.rank, "steps", "test $TUTTI_RANK = 0 || exit 1$TUTTI_JOIN").start()
	assert.Empty(t, r.finish(11))
	assert.Contains(t, r.stderr.String(), "tutti: rank 1 exited with code 11, and --max-restarts 1 allows no more than the 1 so far\n")
	l.command(t, "-n", "1", "--max-restarts", "-1", "true").expectError(1, "give --max-restarts 0 or more")
}

func (l launcher) testLossBeforeForming(t *testing.T) {
	l.command(t, "-n", "1", "--max-restarts", "1", "sh", "-c", "exit $((2 + TUTTI_MIN_RANKS))").expectError(3, "tutti: rank 0 exited with code 3\n")
}

// The program never calls Grow. Rank 1 fails after it, and rank 0 ends once it has seen the replacement start.
func (l launcher) testNobodyAdmits(t *testing.T) {
	const script = `test "$TUTTI_JOIN" && touch "$1"; "$0" forget; test $TUTTI_RANK = 0 || exit 5; until test -e "$1"; do sleep 0.02; done; exit $2`
	job := func(code string) *run {
		return l.command(t, "-n", "2", "--max-restarts", "2", "sh", "-c", script, l.rank, t.TempDir()+"/replaced", code).start()
	}
	r := job("0")
	r.finish(5)
	assert.Contains(t, r.stderr.String(), "tutti: the job is over, so rank 1 will not join it")
	assert.Equal(t, 2, strings.Count(r.stderr.String(), "tutti: "), &r.stderr)
	r = job("4")
	r.finish(4)
	assert.Contains(t, r.stderr.String(), "tutti: all ranks that held the job's state are lost")
}
