package fakegpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Package transport/gpu tests the rest of the fake, through the binding.
func TestMistakesOfABindingAreCaught(t *testing.T) {
	fakes := BuildPrivate(t)
	dir := filepath.Dir(fakes.CUDA)
	program := filepath.Join(dir, "mistakes")
	require.NoError(t, runCompiler("testdata", "mistakes.c", []string{"-o", program, fakes.CUDA, fakes.NCCL, "-pthread"}))
	commit := func(mistake string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, mistake)
		cmd.Dir = dir // for core files
		output, err := cmd.CombinedOutput()
		return string(output), err
	}

	output, err := commit("none")
	require.NoError(t, err, output)
	_, err = commit("touch")
	require.ErrorContains(t, err, "segmentation fault")
	for mistake, want := range map[string]string{
		"no cuInit":           "cuDevicePrimaryCtxRetain: cuInit has not succeeded",
		"legacy":              "cuMemAlloc: this is the legacy symbol",
		"other thread":        "cuMemAlloc_v2: the thread has no current context",
		"zeros in the config": "ncclCommInitRankConfig: what the config leaves unset must be INT_MIN",
	} {
		output, err := commit(mistake)
		require.ErrorContains(t, err, "aborted", mistake)
		assert.Contains(t, output, Violation+want)
	}
}

func TestTheFirstBuildToFinishIsKept(t *testing.T) {
	cache := t.TempDir()
	dir := filepath.Join(cache, "built")
	write := func(name string) func(string) error {
		return func(draft string) error { return os.WriteFile(filepath.Join(draft, name), nil, 0o644) }
	}
	require.ErrorIs(t, fillOnce(dir, func(string) error { return assert.AnError }), assert.AnError)
	require.NoError(t, fillOnce(dir, func(draft string) error {
		require.NoError(t, fillOnce(dir, write("winner")))
		return write("loser")(draft)
	}))
	require.NoError(t, fillOnce(dir, func(string) error { return assert.AnError }))
	left, err := filepath.Glob(filepath.Join(cache, "*", "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "winner")}, left)
}
