//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/long"
)

// A launcher is the tutti command, and a program from testdata for it to run.
type launcher struct{ tutti, rank string }

// The programs in testdata are linked on their own, since the tests start them about a thousand times,
// and they start faster and take less memory than the test binary.
var buildPrograms = sync.OnceValue(func() error {
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", scratch, "./testdata/job", "./testdata/rank").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// build returns the launcher of a program from testdata. The command is the test binary: see TestMain.
func build(t testing.TB, program string) launcher {
	require.NoError(t, buildPrograms())
	self, err := os.Executable()
	require.NoError(t, err)
	return launcher{self, filepath.Join(scratch, program)}
}

// tests are subtests by name.
type tests map[string]func(*testing.T)

func (all tests) runInParallel(t *testing.T) {
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// A run is one use of "tutti run".
type run struct {
	*exec.Cmd
	t      *testing.T
	tmp    string
	stderr strings.Builder
	stdout *os.File
	lines  *bufio.Reader
}

func (l launcher) command(t *testing.T, args ...string) *run {
	ctx, cancel := context.WithTimeout(t.Context(), long.Pick(50*time.Second, 5*time.Minute)) // a long test may compile the whole library
	t.Cleanup(cancel)
	r := &run{Cmd: exec.CommandContext(ctx, l.tutti, append([]string{"run"}, args...)...), t: t, tmp: t.TempDir()}
	r.Env = append(os.Environ(), "TMPDIR="+r.tmp, "GOTMPDIR=", "GOMAXPROCS=", "TUTTI_TRANSPORT=", "TUTTI_LOG=")
	r.Stderr, r.SysProcAttr = &r.stderr, &syscall.SysProcAttr{Setsid: true}
	stdout, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = stdout.Close(), w.Close() })
	r.Stdout, r.stdout, r.lines = w, stdout, bufio.NewReader(stdout)
	return r
}

func (r *run) with(env ...string) *run {
	r.Env = append(r.Env, env...)
	return r
}

func (r *run) start() *run {
	require.NoError(r.t, r.Start())
	require.NoError(r.t, r.Stdout.(*os.File).Close())
	return r
}

func (r *run) line() string {
	line, err := r.lines.ReadString('\n')
	require.NoError(r.t, err)
	return strings.TrimSuffix(line, "\n")
}

// finish checks the exit code and that no file is left, and returns the rest of stdout.
// The supervisor holds stderr open, so Wait outlasts it even if the launcher is killed.
func (r *run) finish(code int) string {
	r.t.Helper()
	rest, _ := io.ReadAll(r.lines)
	_ = r.Wait()
	require.Equal(r.t, code, r.ProcessState.ExitCode(), "%v: %s", r.Args, &r.stderr)
	left, err := os.ReadDir(r.tmp)
	require.NoError(r.t, err)
	assert.Empty(r.t, left)
	return string(rest)
}

// sortedLines runs a job that must succeed.
func (r *run) sortedLines() []string {
	r.t.Helper()
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(r.start().finish(0), "\n"), "\n"))
}

func (r *run) expectError(code int, parts ...string) {
	r.t.Helper()
	assert.Empty(r.t, r.start().finish(code))
	for _, part := range parts {
		assert.Contains(r.t, r.stderr.String(), part)
	}
	assert.Equal(r.t, 1, strings.Count(r.stderr.String(), "tutti: "), &r.stderr)
	assert.NotContains(r.t, r.stderr.String(), "Usage:")
}

func writeFiles(t *testing.T, mode os.FileMode, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		// A file that a concurrent fork holds open for writing cannot be executed.
		syscall.ForkLock.RLock()
		err := os.WriteFile(path, []byte(text), mode)
		syscall.ForkLock.RUnlock()
		require.NoError(t, err)
	}
	return dir
}

// repeat calls f until it is told to stop. An interrupt that comes right after another does not count.
func repeat(f func()) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for tick := time.Tick(20 * time.Millisecond); ; f() {
			select {
			case <-stopping:
				return
			case <-tick:
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}

func awaitState(t *testing.T, pid, state string) {
	t.Helper()
	require.Eventually(t, func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return strings.Contains(string(stat), ") "+state+" ") || state == "" && len(stat) == 0
	}, 30*time.Second, time.Millisecond)
}

func assertGone(t *testing.T, pids []string) {
	t.Helper()
	require.NotEmpty(t, pids)
	for _, pid := range pids {
		assert.NoDirExists(t, "/proc/"+pid)
	}
}

func kill(t *testing.T, pid string, sig syscall.Signal) {
	number, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(number, sig))
}
