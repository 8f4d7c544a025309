//go:build linux

package gpucheck

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/test/fakegpu"
)

var bundle = flag.String("bundle", "", "an archive from make test-gpu, to rehearse against the fakes")

func TestTheBundle(t *testing.T) {
	if *bundle == "" {
		t.Skip("make test-gpu runs this")
	}
	dir, tools := t.TempDir(), t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), "tar", "-xzf", *bundle, "-C", dir).Run())
	for _, name := range []string{"bash", "dirname", "env", "grep", "timeout"} { // and so no Go, and no C compiler
		require.NoError(t, os.Symlink(must(exec.LookPath(name)), filepath.Join(tools, name)))
	}
	check := func(env []string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "tutti-gpu-check", "check.sh"), args...)
		cmd.Env = slices.Concat(env, []string{"PATH=" + tools})
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	fakes := fakegpu.Build(t).Env()

	output, err := check(fakes)
	require.NoError(t, err, output)
	for _, text := range []string{
		fakegpu.Name, "--- PASS: TestEveryTypeAndOperation/nccl-3", "--- PASS: TestMoreThanTheWorkingMemoryHolds/ipc-2",
		"no timing comes from the fake", "All passed",
	} {
		assert.Contains(t, output, text)
	}

	output, err = check(append(fakes, fakegpu.Fail+"=cuLaunchKernel:2:700"), "-test.run=TestEveryTypeAndOperation/-1")
	require.Error(t, err)
	for _, text := range []string{"FAILED: the example", "FAILED: every path, type and operation", "--- FAIL: TestEveryTypeAndOperation/ipc-1"} {
		assert.Contains(t, output, text)
	}

	output, err = check(append(fakes, fakegpu.Fail+"=ncclAllReduce:1:2"), "-test.run=^$")
	require.NoError(t, err, output)
	assert.Regexp(t, "reason: +no NCCL: a trial of the path failed", output)

	output, err = check(fakes, "-test.timeout=1s", "-test.run=TestMessages$")
	require.Error(t, err)
	assert.Contains(t, output, "not run, since no time is left")
	assert.Contains(t, output, "--- FAIL: TestMessages/nccl-2", "which is the last")

	output, err = check([]string{jobenv.CUDALibrary + "=/no/such/libcuda.so.1"})
	require.Error(t, err)
	assert.Contains(t, output, "a GPU is required")
}
