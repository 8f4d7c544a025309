//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/long"
)

func TestJobs(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w := jobLinks{l, "--transport " + transport}
			tests{
				"reference": w.testReference, "lost rank": w.testLostRank, "no Close": w.testForgottenClose,
				"halves": w.testHalves, "huge allreduce": w.testHugeAllReduce, "long messages": w.testLongMessages,
			}.runInParallel(t)
		})
	}
	tests{"many ranks": l.testManyRanks, "profiles": l.testProfiles, "info": l.testInfo, "bench": l.testBench}.runInParallel(t)
}

func (w jobLinks) testReference(t *testing.T) {
	for _, ranks := range long.Pick([]int{1, 3}, []int{1, 2, 3, 5, 8}) {
		want := fmt.Sprint("right; shared memory: ", strings.Contains(w.flags, "shm") && ranks > 1)
		assert.Equal(t, slices.Repeat([]string{want}, ranks), w.job(t, ranks, "sweep").sortedLines())
	}
}

// Every survivor names the rank that was lost.
func (w jobLinks) testLostRank(t *testing.T) {
	for how, code := range map[string]int{"kill": 137, "exit": 3, "panic": 2} {
		r := w.job(t, 5, how)
		assert.Equal(t, strings.Repeat("peer 2 lost true\n", 4), r.start().finish(code), how)
		assert.Regexp(t, `(?m)^tutti: rank 2 `, r.stderr.String())
	}
}

// A rank that forgets Close does not spoil the last call of the others.
func (w jobLinks) testForgottenClose(t *testing.T) {
	assert.Empty(t, w.job(t, 4, "forget").start().finish(0))
}

// The halves of a job take wildcard receives, and one fails alone.
func (w jobLinks) testHalves(t *testing.T) {
	assert.Equal(t, []string{
		"rank 0 heard [0 2 4]", "rank 1 heard [1 3 5]", "rank 1 was aborted by 2", "rank 3 was aborted by 2",
	}, w.job(t, 6, "split").sortedLines())
}

// An allreduce needs under 32 MiB beside its buffer, however large that is.
func (w jobLinks) testHugeAllReduce(t *testing.T) {
	for _, line := range w.job(t, 2, long.Pick("96MiB", "gibibyte")).sortedLines() {
		kib, err := strconv.Atoi(line)
		require.NoError(t, err)
		assert.Less(t, kib, 32<<10)
	}
}

func (w jobLinks) testLongMessages(t *testing.T) {
	assert.Equal(t, []string{"right", "right"}, w.job(t, 2, "long").sortedLines())
}

func TestExamples(t *testing.T) {
	t.Parallel()
	l := build(t, "job")
	tests{"hello": l.testHello, "train": l.testTrain, "gpu": l.testGPUExample}.runInParallel(t)
}

// These examples also have tests of their own, and the quick tests also build Go source in another module.
func TestMoreExamples(t *testing.T) {
	long.Only(t)
	t.Parallel()
	l := build(t, "job")
	tests{"lbm": l.testLBM, "cg": l.testCG, "bfs": l.testBFS, "another module": l.testAnotherModule}.runInParallel(t)
}

// buildExample is for a test that runs an example several times, since "tutti run" would link it each time.
func buildExample(t *testing.T, name string) string {
	program := filepath.Join(t.TempDir(), name)
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", program, "../../examples/"+name).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func (l launcher) testHello(t *testing.T) {
	r := l.command(t, "-n", "3", "../../examples/hello").with("GOFLAGS=" + os.Getenv("GOFLAGS") + " -ldflags=-s") // links faster
	assert.Equal(t, []string{
		"hello from rank 0 of 3: the ranks add up to 3",
		"hello from rank 1 of 3: the ranks add up to 3",
		"hello from rank 2 of 3: the ranks add up to 3",
	}, r.sortedLines())
	assert.Empty(t, r.stderr.String(), "a healthy job prints nothing of its own")
}

func (l launcher) testLBM(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "flow.png")
	checksum := func(ranks string) string {
		out := l.command(t, "-n", ranks, "../../examples/lbm", "--ny", "6", "--steps", "300", "--png", picture).start().finish(0)
		return regexp.MustCompile(`(?m)^checksum = \w+$`).FindString(out)
	}
	alone := checksum("1")
	require.NotEmpty(t, alone)
	assert.Equal(t, alone, checksum("6"))
	assert.FileExists(t, picture)
}

func (l launcher) testCG(t *testing.T) {
	assert.Contains(t, l.command(t, "-n", "3", "../../examples/cg", "--class", "S").sortedLines(), "zeta = 8.5971775078648")
}

// The checksum is that of one rank.
func (l launcher) testBFS(t *testing.T) {
	lines := l.command(t, "-n", "3", "../../examples/bfs", "--scale", "10", "--protocol", "nbx").sortedLines()
	assert.Contains(t, lines, "checksum = 4ab8964715f5d9ba")
}

func (l launcher) testTrain(t *testing.T) {
	train := buildExample(t, "train")
	losses := func(ranks string) (losses []float64) {
		out := l.command(t, "-n", ranks, train).start().finish(0)
		for _, match := range regexp.MustCompile(`loss (?:= )?(\S+)`).FindAllStringSubmatch(out, -1) {
			loss, err := strconv.ParseFloat(match[1], 64)
			require.NoError(t, err)
			losses = append(losses, loss)
		}
		require.Len(t, losses, 9)
		return losses
	}
	alone := losses("1")
	assert.IsDecreasing(t, alone)
	assert.Less(t, alone[8], alone[0]/20)
	for _, ranks := range long.Pick([]string{"3"}, []string{"3", "4"}) {
		assert.InDeltaSlice(t, alone, losses(ranks), 2e-6)
	}
}

func (l launcher) testAnotherModule(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		return string(data)
	}
	const tutti = "github.com/tutti/tutti"
	r := l.command(t, "-n", "2", ".")
	r.Dir = writeFiles(t, 0o600, map[string]string{
		"go.mod": strings.Replace(read("go.mod"), tutti, "example.com/app", 1) +
			fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", tutti, root),
		"go.sum":  read("go.sum"),
		"main.go": read("examples/hello/main.go"),
	})
	assert.Contains(t, r.sortedLines(), "hello from rank 1 of 2: the ranks add up to 1")
}
