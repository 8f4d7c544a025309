//go:build linux

package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bootstrap"
)

func TestRun(t *testing.T) {
	t.Parallel()
	l := build(t, "rank")
	tests{
		"command line": l.testCommandLine, "go source": l.testGoSource, "environment": l.testEnvironment,
		"affinity": l.testAffinity, "whole lines": l.testWholeLines, "stdin": l.testStdin,
		"terminal": l.testTerminal, "closed stdout": l.testClosedStdout, "signals": l.testSignals,
		"blame": l.testBlame, "stubborn rank": l.testStubbornRank, "descendants": l.testDescendants,
		"killed while building": l.testKilledWhileBuilding, "slow save": l.testSlowSave,
		"keep going": l.testKeepGoing, "keep going codes": l.testKeepGoingCodes, "stopped rank": l.testStoppedRank,
		"stopped for long": l.testStoppedForLong,
		"suspended":        l.testSuspended, "tls": l.testTLS, "secret": l.testSecretIsOnNoCommandLine,
		"dry run": l.testDryRun, "export": l.testExport, "this host": l.testThisHostNeedsNoSSH, "ssh": l.testSSH,
		"job control": l.testJobControl, "errors in starting": l.testErrorsInStarting,
	}.runInParallel(t)
}

func (l launcher) testCommandLine(t *testing.T) {
	for _, flags := range []string{"-n 2", "-n2", "-np 2", "-np=2", "--ranks 2", "--transport tcp --bind -np 2 --"} {
		args := append(strings.Fields(flags), "printf", `%s|%s|%s\n`, "-np", "a \xff", "--help")
		assert.Equal(t, slices.Repeat([]string{"-np|a \xff|--help"}, 2), l.command(t, args...).sortedLines(), flags)
	}
	assert.Contains(t, l.command(t, "--help").start().finish(0), "tutti run -n 4 ./examples/hello")
	for args, want := range map[string]string{
		"-n 2":                      "no program",
		"true":                      "give -n",
		"-n 0 true":                 "from 1 to 65536",
		"-n 70000 true":             "from 1 to 65536",
		"-n two true":               "--ranks",
		"--wrong true":              "see the flags with 'tutti run --help'",
		"-n 1 --transport udp true": "one of auto, shm, tcp",
		"-n 1 ./missing":            "cannot find ./missing",
		"-n 1 ./testdata/rank/..":   "cannot build",
	} {
		l.command(t, strings.Fields(args)...).expectError(1, want)
	}
}

func (l launcher) testGoSource(t *testing.T) {
	module := writeFiles(t, 0o600, map[string]string{
		"go.mod":         "module elsewhere\ngo 1.26\n",
		"app/main.go":    "package main\nimport \"os\"\nfunc main() { os.Stdout.WriteString(word + os.Args[1] + \"\\n\") }",
		"app/word.go":    "package main\nconst word = \"hello \"",
		"lib/lib.go":     "package lib",
		"broken/main.go": "package main\nfunc main() { nonesuch() }",
	})
	inModule := func(program string) *run {
		r := l.command(t, strings.Fields("-n 2 "+program+" you")...)
		r.Dir, r.Env = module, append(r.Env, "GOPROXY=off", "GOWORK=off")
		return r
	}
	for _, program := range []string{"./app", "app/", "elsewhere/app", "app/main.go app/word.go"} {
		assert.Equal(t, []string{"hello you", "hello you"}, inModule(program).sortedLines(), program)
	}
	inModule("./broken").expectError(1, "undefined: nonesuch", "no rank was started")
	inModule("./lib").expectError(1, "not a main package")
	inModule("no-such-program").expectError(1, "cannot find no-such-program")
	inModule("go.mod").expectError(1, "chmod +x")
	noGo := inModule("./app")
	noGo.Env = append(noGo.Env, "PATH=")
	noGo.expectError(1, "go tool is not on PATH")
}

func (l launcher) testKilledWhileBuilding(t *testing.T) {
	tools := writeFiles(t, 0o700, map[string]string{"go": "#!/bin/sh\nsleep 60 &\necho $$ $! >&2\nwait\n"})
	for sig, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		r := l.command(t, "-n", "1", ".")
		r.Env, r.Stderr = append(r.Env, "PATH="+tools+":"+os.Getenv("PATH")), r.Stdout
		pids := strings.Fields(r.start().line())
		require.NoError(t, r.Process.Signal(sig))
		r.finish(code)
		assertGone(t, pids)
	}
}

func (l launcher) testEnvironment(t *testing.T) {
	const show = "echo $TUTTI_RANK $TUTTI_LOCAL_RANK $TUTTI_SIZE $TUTTI_TRANSPORT $GOMAXPROCS ${TUTTI_ID%%-*}"
	r := l.command(t, "-n", "2", "--tag", "sh", "-c", show)
	r.Env = append(r.Env, "TUTTI_RANK=9", "TUTTI_SIZE=9", "TUTTI_ID=stale", "TUTTI_TRANSPORT=tcp", "GOMAXPROCS=7")
	assert.Equal(t, []string{"[0] 0 0 2 tcp 7 tutti", "[1] 1 1 2 tcp 7 tutti"}, r.sortedLines())

	r = l.command(t, "-n", "1", "--transport", "shm", "sh", "-c", "echo $TUTTI_TRANSPORT")
	r.Env = append(r.Env, "TUTTI_TRANSPORT=tcp")
	assert.Equal(t, []string{"shm"}, r.sortedLines())
}

func (l launcher) testAffinity(t *testing.T) {
	// Each distinct line is a rank's GOMAXPROCS and its CPUs.
	placements := func(ranks int, bind string) []string {
		const show = "echo $GOMAXPROCS $(grep Cpus_allowed_list /proc/self/status)"
		return slices.Compact(l.command(t, "-n", strconv.Itoa(ranks), bind, "sh", "-c", show).sortedLines())
	}
	cpus := runtime.NumCPU()
	unpinned := placements(cpus, "--bind=false")
	require.Len(t, unpinned, 1)
	assert.Equal(t, []string{"1" + unpinned[0][1:]}, placements(cpus+1, "--bind"))
	pinned, threads := placements(cpus, "--bind"), 2
	if runtime.GOMAXPROCS(0) < cpus { // there is a CPU quota
		threads = 1
	}
	assert.Len(t, pinned, cpus)
	for _, placement := range pinned {
		assert.Regexp(t, fmt.Sprintf(`^%d Cpus_allowed_list: \d+$`, threads), placement)
	}
}

func (l launcher) testWholeLines(t *testing.T) {
	r := l.command(t, "-n", "3", l.rank, "pieces")
	r.Stderr = r.Stdout
	got := map[string]int{}
	for _, line := range r.sortedLines() {
		got[fmt.Sprint(line[:1], len(line), strings.Count(line, line[:1]))]++
	}
	want := map[string]int{}
	for _, letter := range strings.Split("abcdef", "") {
		want[fmt.Sprint(letter, 3, 3)], want[fmt.Sprint(letter, 1<<20, 1<<20)] = 200, 1
	}
	assert.Equal(t, want, got)
	r = l.command(t, "-n", "1", "sh", "-c", "for i in $(seq 50); do echo out; echo err >&2; done")
	r.Stderr = r.Stdout
	assert.Equal(t, strings.Repeat("out\nerr\n", 50), r.start().finish(0))
	assert.Equal(t, "no newline", l.command(t, "-n", "1", "printf", "no newline").start().finish(0))
}

func (l launcher) testStdin(t *testing.T) {
	r := l.command(t, "-n", "3", "--tag", "cat")
	r.Stdin = strings.NewReader("one\ntwo\n")
	assert.Equal(t, []string{"[0] one", "[0] two"}, r.sortedLines())
}

func (l launcher) testTerminal(t *testing.T) {
	r := l.command(t, "-n", "1", "sh", "-c", `test -t 0 && printf name? && read name && echo $name && exec "$0" signals`, l.rank)
	keyboard := r.inTerminal()
	prompt, err := r.start().lines.ReadString('?')
	require.NoError(t, err)
	assert.Equal(t, "name?", prompt)
	fmt.Fprint(keyboard, "Ada\n")
	assert.Equal(t, []string{"Ada", "ready"}, []string{r.line(), r.line()})
	const ctrlC = "\x03"
	fmt.Fprint(keyboard, ctrlC)
	assert.Equal(t, "interrupt", r.line())
	defer repeat(func() { fmt.Fprint(keyboard, ctrlC) })()
	assert.Empty(t, r.finish(130))
}

func (l launcher) testClosedStdout(t *testing.T) {
	r := l.command(t, "-n", "2", "yes").start()
	assert.Equal(t, "y", r.line())
	require.NoError(t, r.stdout.Close())
	r.finish(128 + int(syscall.SIGPIPE))
	assert.Empty(t, r.stderr.String())
}

func (l launcher) testSignals(t *testing.T) {
	r := l.command(t, "-n", "2", l.rank, "signals").start()
	assert.Equal(t, []string{"ready", "ready"}, []string{r.line(), r.line()})
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT} {
		require.NoError(t, syscall.Kill(-r.Process.Pid, sig))
		assert.Equal(t, []string{sig.String(), sig.String()}, []string{r.line(), r.line()})
	}
	stop := repeat(func() { _ = r.Process.Signal(syscall.SIGINT) })
	assert.Empty(t, r.finish(130))
	stop()

	// A handled signal starts at its default in the launcher, even if the tests run under nohup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	r = l.command(t, "-n", "1", "sh", "-c", "echo ready; exec sleep 60").start()
	r.line()
	require.NoError(t, r.Process.Signal(syscall.SIGHUP))
	r.finish(129)
}

func (l launcher) testSlowSave(t *testing.T) {
	const script = `trap 'test $TUTTI_RANK = 0 || { sleep 2; echo saved; }; exit 130' INT; echo ready; while :; do sleep 0.1; done`
	r := l.command(t, "-n", "2", "sh", "-c", script).start()
	assert.Equal(t, []string{"ready", "ready"}, []string{r.line(), r.line()})
	require.NoError(t, r.Process.Signal(syscall.SIGINT))
	assert.Equal(t, "saved\n", r.finish(130))
}

func (l launcher) testBlame(t *testing.T) {
	l.command(t, "-n", "3", l.rank, "culprit").expectError(3, "tutti: rank 2 exited with code 3")
	l.command(t, "-n", "4", l.rank, "killed").expectError(137, "tutti: rank 2 was killed by signal 9")
	l.command(t, "-n", "3", l.rank, "absent").expectError(1, "rank 1 exited without joining", "after rank 1 had left")
	l.command(t, "-n", "1", "sh", "-c", "printf oops >&2; exit 4").expectError(4, "oops\ntutti: rank 0 exited with code 4\n")
}

func (l launcher) testStubbornRank(t *testing.T) {
	r := l.command(t, "-n", "2", l.rank, "signals", "fail").start()
	assert.Equal(t, "ready\nterminated\n", r.finish(5))
	assert.Equal(t, "tutti: rank 1 exited with code 5\n", r.stderr.String())
}

// keepGoing returns a job of one shell script a rank.
func (l launcher) keepGoing(t *testing.T, scripts ...string) *run {
	const runOwn = `shift $TUTTI_RANK; eval "$1"`
	return l.command(t, append([]string{"--keep-going", "-n", strconv.Itoa(len(scripts)), "sh", "-c", runOwn, "sh"}, scripts...)...)
}

func (l launcher) testKeepGoing(t *testing.T) {
	r := l.keepGoing(t, "read go; sleep 1.2; echo done", "kill -9 $$") // outlasts the time after which it would get SIGTERM
	r.Stderr = r.Stdout
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	assert.Equal(t, "tutti: rank 1 was killed by signal 9 (killed)", r.start().line())
	fmt.Fprintln(stdin)
	assert.Equal(t, "done\n", r.finish(0))
}

func (l launcher) testKeepGoingCodes(t *testing.T) {
	l.keepGoing(t, "kill -9 $$").expectError(137, "rank 0 was killed")
	r := l.keepGoing(t, "true", "kill -9 $$", "exit 3").start()
	r.finish(3)
	assert.ElementsMatch(t, []string{"tutti: rank 1 was killed by signal 9 (killed)\n", "tutti: rank 2 exited with code 3\n"},
		slices.Collect(strings.Lines(r.stderr.String())))

	// A rank that the user's signal kills is not forgiven.
	r = l.keepGoing(t, "trap 'exit 0' TERM; echo ready; while :; do sleep 0.1; done", "echo ready; exec sleep 60").start()
	assert.Equal(t, []string{"ready", "ready"}, []string{r.line(), r.line()})
	require.NoError(t, r.Process.Signal(syscall.SIGTERM))
	r.finish(128 + int(syscall.SIGTERM))
}

func (l launcher) testStoppedRank(t *testing.T) {
	for _, scripts := range [][]string{{"sleep 0.1", "kill -STOP $$"}, {"true", "sleep 0.1; kill -STOP $$"}} {
		r := l.keepGoing(t, scripts...).start()
		r.finish(0)
		assert.Contains(t, r.stderr.String(), "tutti: rank 1 is stopped and all others have ended; killing it\n")
	}
}

// Ctrl-Z stops the last rank too, which is no reason to kill it.
func (l launcher) testSuspended(t *testing.T) {
	r := l.keepGoing(t, "echo 0 $$; read go; echo done", "echo 1 $$")
	stdin, err := r.StdinPipe()
	require.NoError(t, err)
	pids := []string{r.start().line(), r.line()}
	slices.Sort(pids)
	awaitState(t, pids[1][2:], "")
	require.NoError(t, r.Process.Signal(syscall.SIGTSTP))
	awaitState(t, pids[0][2:], "T")
	awaitState(t, strconv.Itoa(r.Process.Pid), "T")
	require.NoError(t, r.Process.Signal(syscall.SIGCONT))
	fmt.Fprintln(stdin)
	assert.Equal(t, "done\n", r.finish(0))
	assert.Empty(t, r.stderr.String())
}

func (l launcher) testTLS(t *testing.T) {
	for _, tls := range []bool{false, true} {
		r := l.command(t, "-n", "1", fmt.Sprint("--tls=", tls), "sh", "-c", "echo $TUTTI_ID; read go")
		stdin, err := r.StdinPipe()
		require.NoError(t, err)
		id, err := bootstrap.ParseID(r.start().line())
		require.NoError(t, err)
		assert.Equal(t, tls, id.TLS())
		fmt.Fprintln(stdin)
		r.finish(0)
	}
}

func (l launcher) testDescendants(t *testing.T) {
	for ending, code := range map[string]int{"success": 0, "failure": 6, "launcher": -1, "group": -1, "supervisor": 1} {
		r := l.command(t, "-n", "2", l.rank, "daemons")
		stdin, err := r.StdinPipe()
		require.NoError(t, err)
		first, second := strings.Fields(r.start().line()), strings.Fields(r.line())
		supervisor, err := strconv.Atoi(first[0])
		require.NoError(t, err)
		victims := map[string]int{"launcher": r.Process.Pid, "group": -r.Process.Pid, "supervisor": supervisor}
		if victim, ok := victims[ending]; ok {
			require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))
		} else {
			fmt.Fprintln(stdin, code)
		}
		r.finish(code)
		assertGone(t, slices.Concat(first[1:], second[1:]))
	}
}
