//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (l launcher) testSSH(t *testing.T) {
	tests{
		"arguments": l.testRemoteArguments, "environment": l.testRemoteEnvironment, "streams": l.testRemoteStreams,
		"signals": l.testRemoteSignals, "blame": l.testRemoteBlame, "descendants": l.testRemoteDescendants,
		"bad hosts": l.testBadHosts, "cut network": l.testCutNetwork, "keep going": l.testKeepGoingWithoutAHost,
		"command lines": l.testRemoteCommandLines, "bench": l.testRemoteBench, "not UTF-8": l.testBytesThatAreNotUTF8,
		"program": l.testProgramOnAnotherHost,
	}.runInParallel(t)
}

// on returns a job on hosts that testdata/path/ssh plays. They share the run's temporary directory, which finish checks.
func (l launcher) on(t *testing.T, hosts string, args ...string) *run {
	r := l.command(t, append([]string{"--host", hosts}, args...)...)
	return r.with("PATH="+sshOnPath(t), "TUTTI_SSH=", "TUTTI_LISTEN=")
}

func sshOnPath(t *testing.T) string {
	dir, err := filepath.Abs("testdata/path")
	require.NoError(t, err)
	return dir + ":" + os.Getenv("PATH")
}

func (l launcher) testRemoteArguments(t *testing.T) {
	dir := writeFiles(t, 0o700, map[string]string{"my script": "#!/bin/sh\nprintf '<%s>' \"$PWD\" \"$@\""})
	args := []string{"", "a b", `'"\`, "$HOME `id` *", "two\nlines", "\xff", "--help"}
	r := l.on(t, "noisy", append([]string{"./my script"}, args...)...)
	r.Dir, r.Env = dir, append(r.Env, "PWD="+dir)
	assert.Equal(t, "<"+dir+"><"+strings.Join(args, "><")+">", r.start().finish(0))
	assert.Empty(t, r.stderr.String())
}

// The launcher's messages are JSON, in which a plain string would lose these bytes.
func (l launcher) testBytesThatAreNotUTF8(t *testing.T) {
	const script = "#!/bin/sh\necho \"${0##*/} $1 $A $PWD $TUTTI_PROFILE\" \xfb"
	dir := writeFiles(t, 0o700, map[string]string{"\xff/\xfe": script}) + "/\xff"
	r := l.on(t, "localhost,a", "-x", "A=\xfc", "--profile", "\xfa", "./\xfe", "\xfd").with("PWD=" + dir)
	r.Dir = dir
	assert.Equal(t, slices.Repeat([]string{"\xfe \xfd \xfc " + dir + " " + dir + "/\xfa \xfb"}, 2), r.sortedLines())
	assert.Contains(t, r.stderr.String(), dir+"/\xfa is not written")

	l.on(t, "a", "-x", "PATH=/\xfd", "--ssh", "env A=\xfc ssh", "\xfe").expectError(1, "host a: cannot find \xfe on PATH (/\xfd)")
}

func (l launcher) testRemoteEnvironment(t *testing.T) {
	const show = "echo $HOST $TUTTI_RANK $TUTTI_LOCAL_RANK $TUTTI_SIZE $GOMAXPROCS $TUTTI_LISTEN $TUTTI_STALL $A ${B-no} ${TUTTI_SECRET-no}"
	r := l.on(t, "ada@a:2,b", "--map-by", "host", "--bind=false", "-x", "A", "--listen", ":7000-7009", "--tag", "sh", "-c", show)
	r.Env = append(r.Env, "A=a", "B=b", "TUTTI_STALL=5s", "TUTTI_SECRET=x")
	const rest = "127.0.0.1:7000-7009 5s a no no"
	procs := runtime.GOMAXPROCS(0)
	assert.Equal(t, []string{
		fmt.Sprint("[0] ada@a 0 0 3 ", max(min(procs, 2), procs/2), " ", rest),
		fmt.Sprint("[1] b 1 0 3 ", max(2, procs), " ", rest),
		fmt.Sprint("[2] ada@a 2 1 3 ", max(min(procs, 2), procs/2), " ", rest),
	}, r.sortedLines())
}

func (l launcher) testRemoteStreams(t *testing.T) {
	input := strings.Repeat(rand.Text()+"\n", 1<<18) // more than any window
	r := l.on(t, "a:2", "sh", "-c", "cat; echo $TUTTI_RANK >&2")
	r.Stdin = strings.NewReader(input)
	assert.Zero(t, strings.Compare(input, r.start().finish(0)))
	assert.ElementsMatch(t, []string{"0", "1"}, strings.Fields(r.stderr.String()))

	// A reader that pauses holds up the rank, and one that leaves ends the job.
	r = l.on(t, "a", "sh", "-c", "echo $$; exec yes")
	pid := r.start().line()
	written := func() (n int) {
		counts, err := os.ReadFile("/proc/" + pid + "/io")
		require.NoError(t, err)
		n, err = strconv.Atoi(strings.Fields(string(counts))[3])
		require.NoError(t, err)
		return n
	}
	for before := -1; written() != before; time.Sleep(100 * time.Millisecond) {
		before = written()
		require.Less(t, before, 1<<20)
	}
	require.NoError(t, r.stdout.Close())
	r.finish(128 + int(syscall.SIGPIPE))
}

func (l launcher) testRemoteSignals(t *testing.T) {
	r := l.on(t, "a,localhost", l.rank, "signals").start()
	assert.Equal(t, []string{"ready", "ready"}, []string{r.line(), r.line()})
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGINT} {
		require.NoError(t, syscall.Kill(-r.Process.Pid, sig))
		assert.Equal(t, []string{sig.String(), sig.String()}, []string{r.line(), r.line()})
	}
	defer repeat(func() { _ = r.Process.Signal(syscall.SIGINT) })()
	assert.Empty(t, r.finish(130))
}

func (l launcher) testRemoteBlame(t *testing.T) {
	l.on(t, "a:2,b", l.rank, "culprit").expectError(3, "tutti: rank 2 exited with code 3 on host b")
	l.on(t, "localhost,a:2", l.rank, "absent").expectError(1, "rank 1 exited without joining", "after rank 1 had left")
}

// lingering is a rank that starts a daemon, and prints the process IDs of its ssh, its agent, itself and the daemon.
const lingering = `setsid sleep 60 & echo $SSH_PID $PPID $$ $!; read code; exit $code`

func (l launcher) testRemoteDescendants(t *testing.T) {
	for ending, code := range map[string]int{"success": 0, "launcher": -1, "ssh": 255, "agent": 255} {
		r := l.on(t, "a", "sh", "-c", lingering)
		stdin, err := r.StdinPipe()
		require.NoError(t, err)
		pids := strings.Fields(r.start().line())
		if victim, ok := map[string]string{"launcher": strconv.Itoa(r.Process.Pid), "ssh": pids[0], "agent": pids[1]}[ending]; ok {
			kill(t, victim, syscall.SIGKILL)
		} else {
			fmt.Fprintln(stdin, code)
		}
		r.finish(code)
		assertGone(t, pids)
		if code == 255 {
			assert.Contains(t, r.stderr.String(), "tutti: lost host a, and with it rank 0: its connection ended")
		}
	}
}

func (l launcher) testBadHosts(t *testing.T) {
	l.on(t, "a,mute,down", "echo").expectError(1, "cannot log in to host down", "No route to host")
	l.on(t, "localhost,full", "echo").expectError(1, "cannot write to the temporary directory of host full", "-x TMPDIR=DIR", "mkdir")
	l.on(t, "foreign", "echo").expectError(1, "host foreign is plan9/mips")
	l.on(t, "a", "no-such-program").expectError(1, "host a: cannot find no-such-program on PATH")
	l.on(t, "a", "--ssh", "sh -c 'echo \"$0|$*\" >&2' 'x y'", "echo").expectError(1, "x y|a /bin/sh")
	script := filepath.Join(writeFiles(t, 0o700, map[string]string{"script": "#!/no/such/interpreter"}), "script")
	l.on(t, "a", "--keep-going", script).expectError(1, "host a: cannot start rank 0: "+script+" names the interpreter /no/such/interpreter")

	assert.Equal(t, []string{"mended"}, l.on(t, "full", "-x", "TMPDIR", "echo", "mended").sortedLines())
}

func (l launcher) testCutNetwork(t *testing.T) {
	// Rank 2 keeps the job going, so that the distant host has to clean up by itself.
	r := l.on(t, "distant:2,localhost", "--keep-going", "sh", "-c", `test $TUTTI_RANK = 2 || { echo $SSH_PID $$; exec sleep 60; }
		while set -- $TMPDIR/*; test -e $1; do sleep 0.1; done`)
	r.Env = append(r.Env, "TUTTI_SILENCE=2s")
	first, second := strings.Fields(r.start().line()), strings.Fields(r.line())
	kill(t, "-"+first[0], syscall.SIGSTOP)
	r.finish(0)
	assert.Contains(t, r.stderr.String(), "tutti: lost host distant, and with it ranks 0, 1: it has been silent for 2s")
	assertGone(t, []string{first[1], second[1]})
}

func (l launcher) testKeepGoingWithoutAHost(t *testing.T) {
	r := l.on(t, "a,b", "--keep-going", "sh", "-c", "test $HOST = a || { kill -9 $PPID; exec sleep 60; }; read go; echo done")
	r.Stderr = r.Stdout
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	assert.Contains(t, r.start().line(), "tutti: lost host b, and with it rank 1")
	fmt.Fprintln(stdin)
	assert.Contains(t, r.finish(0), "done\n")
}

func (l launcher) testRemoteCommandLines(t *testing.T) {
	// The rank prints its ID, and then the command lines of itself and its ancestors.
	const script = `echo "$TUTTI_ID"; pid=$$; while test $pid -gt 1; do cat /proc/$pid/cmdline; pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status); done`
	token := rand.Text()
	r := l.on(t, "a", "-x", "TOKEN", "sh", "-c", script)
	r.Env = append(r.Env, "TOKEN="+token)
	id, commands := r.start().line(), r.finish(0)
	assert.Contains(t, commands, "-oBatchMode=yes")
	assert.NotContains(t, commands, id[20:50])
	assert.NotContains(t, commands, token)
}

func (l launcher) testRemoteBench(t *testing.T) {
	r := l.on(t, "a:2,localhost", "allreduce", "-b", "1M", "-e", "1M", "-n", "1", "-w", "0", "--transport", "tcp", "--compress")
	r.Args[1] = "bench"
	out := r.start().finish(0)
	assert.Contains(t, out, "ranks 3, transport tcp")
	assert.Contains(t, out, "# Out of bounds values : 0 OK")
}
