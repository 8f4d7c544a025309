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
)

// build returns the tutti command with a program from testdata for it to run.
func build(t testing.TB, program string) launcher {
	dir := t.TempDir()
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, ".", "./testdata/"+program).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return launcher{filepath.Join(dir, "tutti"), filepath.Join(dir, program)}
}

func TestJobs(t *testing.T) {
	l := build(t, "job")
	for _, transport := range []string{"shm", "tcp"} {
		job := func(t *testing.T, ranks int, scenario string) *run {
			return l.command(t, "-n", strconv.Itoa(ranks), "--transport", transport, l.rank, scenario)
		}
		for _, ranks := range []int{1, 2, 3, 5, 8} {
			t.Run(fmt.Sprintf("%s/%d ranks match the reference", transport, ranks), func(t *testing.T) {
				want := fmt.Sprint("right; shared memory: ", transport == "shm" && ranks > 1)
				assert.Equal(t, slices.Repeat([]string{want}, ranks), job(t, ranks, "sweep").sortedLines())
			})
		}
		for how, code := range map[string]int{"kill": 137, "exit": 3, "panic": 2} {
			t.Run(transport+"/every survivor names a rank lost to "+how, func(t *testing.T) {
				r := job(t, 5, how)
				assert.Equal(t, strings.Repeat("peer 2 lost true\n", 4), r.start().finish(code))
				assert.Regexp(t, `(?m)^tutti: rank 2 `, r.stderr.String())
			})
		}
		t.Run(transport+"/a rank that forgets Close does not spoil the last call of the others", func(t *testing.T) {
			assert.Empty(t, job(t, 4, "forget").start().finish(0))
		})
		t.Run(transport+"/halves take wildcards, and one fails alone", func(t *testing.T) {
			assert.Equal(t, []string{
				"rank 0 heard [0 2 4]", "rank 1 heard [1 3 5]", "rank 1 was aborted by 2", "rank 3 was aborted by 2",
			}, job(t, 6, "split").sortedLines())
		})
		t.Run(transport+"/a gibibyte needs under 32 MiB more", func(t *testing.T) {
			if testing.Short() {
				t.Skip("needs 2 GiB")
			}
			for _, line := range job(t, 2, "gibibyte").sortedLines() {
				kib, err := strconv.Atoi(line)
				require.NoError(t, err)
				assert.Less(t, kib, 32<<10)
			}
		})
	}
	t.Run("long messages arrive whole", func(t *testing.T) {
		assert.Equal(t, slices.Repeat([]string{"right"}, 2), l.command(t, "-n", "2", l.rank, "long").sortedLines())
	})
	t.Run("128 ranks are small, and have few links", l.testCrowd)
	t.Run("faults", l.testFaults)
	t.Run("profiles", l.testProfiles)
	t.Run("hello", l.testHello)
	t.Run("train", l.testTrain)
	t.Run("lbm", l.testLBM)
	t.Run("cg", l.testCG)
	t.Run("bfs", l.testBFS)
	t.Run("gpu", l.testGPUExample)
	t.Run("info", l.testInfo)
	t.Run("another module", l.testAnotherModule)
	t.Run("bench", l.testBench)
}

func (l launcher) testHello(t *testing.T) {
	r := l.command(t, "-n", "3", "../../examples/hello")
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
	losses := func(ranks string) (losses []float64) {
		out := l.command(t, "-n", ranks, "../../examples/train").start().finish(0)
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
	assert.InDeltaSlice(t, alone, losses("3"), 2e-6)
	assert.InDeltaSlice(t, alone, losses("4"), 2e-6)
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
