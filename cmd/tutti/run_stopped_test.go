//go:build linux

package main

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	shortSilence = "TUTTI_SILENCE=1s"
	pastSilence  = 1500 * time.Millisecond
	// These scripts stop before they join: on rank 1, or on all. Each stopped rank prints its process ID.
	oneStops = `test $TUTTI_RANK = 1 && echo $$ && kill -STOP $$; exec "$0" join`
	allStop  = `echo $$; kill -STOP $$; exec "$0" join`
)

func (l launcher) testStoppedForLong(t *testing.T) {
	tests{
		"before joining": func(t *testing.T) { l.testStoppedBeforeJoining(t, "--tls") },
		"keep going":     func(t *testing.T) { l.testStoppedBeforeJoining(t, "--keep-going") },
		"another host":   l.testStoppedOnAnotherHost, "no limit": l.testStoppedWithNoLimit, "all ranks": l.testAllRanksStopped,
		"ctrl-z": l.testStoppedByCtrlZ, "after joining": l.testStoppedAfterJoining, "given up": l.testStoppedAndGivenUp,
		"terminated": l.testStoppedAndTerminated,
	}.runInParallel(t)
}

// stoppedRank returns the process ID on the next line, once that process has stopped.
func (r *run) stoppedRank() string {
	pid := r.line()
	awaitState(r.t, pid, "T")
	return pid
}

func (l launcher) testStoppedBeforeJoining(t *testing.T, flag string) {
	r := l.command(t, flag, "-n", "3", "sh", "-c", oneStops, l.rank).with(shortSilence).start()
	pid := r.line()
	r.finish(137)
	assert.Contains(t, r.stderr.String(), "tutti: rank 1 has been stopped for 1s, and has not joined the job;")
	assertGone(t, []string{pid})
}

// The limit is longer here, since it is that of the host's link too.
func (l launcher) testStoppedOnAnotherHost(t *testing.T) {
	r := l.on(t, "localhost,b", "sh", "-c", oneStops, l.rank).with("TUTTI_SILENCE=2s").start()
	pid := r.line()
	r.finish(137)
	assert.Contains(t, r.stderr.String(), "tutti: rank 1 on host b has been stopped for 2s, and has not joined the job;")
	assertGone(t, []string{pid})
}

func (l launcher) testStoppedWithNoLimit(t *testing.T) {
	r := l.command(t, "-n", "2", "sh", "-c", oneStops, l.rank).with("TUTTI_SILENCE=0").start()
	pid := r.stoppedRank()
	time.Sleep(pastSilence)
	kill(t, pid, syscall.SIGCONT)
	r.finish(0)
	assert.Empty(t, r.stderr.String())
}

func (l launcher) testAllRanksStopped(t *testing.T) {
	r := l.command(t, "-n", "2", "sh", "-c", allStop, l.rank).with(shortSilence).start()
	r.stoppedRank()
	r.stoppedRank()
	time.Sleep(pastSilence)
	require.NoError(t, r.Process.Signal(syscall.SIGCONT))
	r.finish(0)
	assert.Empty(t, r.stderr.String())
}

// One rank has finished, so only the signal tells that the job is suspended.
func (l launcher) testStoppedByCtrlZ(t *testing.T) {
	r := l.command(t, "-n", "2", "sh", "-c", "test $TUTTI_RANK = 1 || { echo $$; read go; }").with(shortSilence)
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	pid := r.start().line()
	require.NoError(t, r.Process.Signal(syscall.SIGTSTP))
	awaitState(t, pid, "T")
	awaitState(t, strconv.Itoa(r.Process.Pid), "T")
	time.Sleep(pastSilence)
	require.NoError(t, r.Process.Signal(syscall.SIGCONT))
	fmt.Fprintln(stdin)
	r.finish(0)
	assert.Empty(t, r.stderr.String())
}

// frozen returns a job whose rank 1 has joined with no silence limit and stopped, and whose rank 0 has been given a word.
func (l launcher) frozen(t *testing.T, word string) (r *run, pid string) {
	r = l.command(t, "-n", "2", l.rank, "freeze").with(shortSilence)
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	pid = r.start().stoppedRank()
	fmt.Fprintln(stdin, word)
	return r, pid
}

func (l launcher) testStoppedAfterJoining(t *testing.T) {
	r, pid := l.frozen(t, "leave")
	time.Sleep(pastSilence)
	kill(t, pid, syscall.SIGCONT)
	r.finish(0)
	assert.Empty(t, r.stderr.String())
}

func (l launcher) testStoppedAndGivenUp(t *testing.T) {
	r, _ := l.frozen(t, "blame")
	r.finish(137)
	assert.Contains(t, r.stderr.String(), "tutti: rank 1 has been stopped for 1s, and the others have ended without it;")
}

func (l launcher) testStoppedAndTerminated(t *testing.T) {
	r := l.command(t, "-n", "1", "sh", "-c", allStop, l.rank).start()
	r.stoppedRank()
	require.NoError(t, r.Process.Signal(syscall.SIGTERM))
	r.finish(128 + int(syscall.SIGTERM))
}
