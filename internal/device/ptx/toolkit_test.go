package ptx

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
)

// assemble returns what NVIDIA's assembler prints. Warnings, spills and any other use of local memory are errors.
func assemble(t *testing.T, module, architecture string, options ...string) (string, error) {
	t.Helper()
	toolkit := os.Getenv("TUTTI_TEST_TOOLKIT")
	if toolkit == "" {
		t.Skip("set TUTTI_TEST_TOOLKIT to a directory that holds bin/ptxas")
	}
	path := filepath.Join(t.TempDir(), "module.ptx")
	require.NoError(t, os.WriteFile(path, []byte(module), 0o600))
	options = append(options, "--gpu-name", architecture, "--output-file", path+".cubin", "--verbose",
		"--warning-as-error", "--warn-on-spills", "--warn-on-local-memory-usage", path)
	output, err := exec.CommandContext(t.Context(), filepath.Join(toolkit, "bin", "ptxas"), options...).CombinedOutput()
	return string(output), err
}

func TestToolkitAssemblesEveryKernel(t *testing.T) {
	var module strings.Builder
	module.WriteString(header)
	for _, k := range allKernels() {
		entry, ok := strings.CutPrefix(k.Source(), header)
		require.True(t, ok, k.Name())
		module.WriteString(entry)
	}
	for _, architecture := range []string{"sm_75", "sm_90"} {
		t.Run(architecture, func(t *testing.T) {
			output, err := assemble(t, module.String(), architecture)
			require.NoError(t, err, output)
			assert.NotContains(t, output, "warning")
			for _, k := range allKernels() {
				assert.Regexp(t, k.Name()+`\s+0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads`, output)
			}
		})
	}
}

func TestToolkitRefusesAnInstructionOfALaterTarget(t *testing.T) {
	source := Kernel{kernel.Sum, datatype.Half}.Source()
	output, err := assemble(t, source, "sm_90")
	require.NoError(t, err, output)

	output, err = assemble(t, strings.ReplaceAll(source, "cvt.rn.f16.f32", "cvt.rn.bf16.f32"), "sm_90")
	require.Error(t, err)
	assert.Contains(t, output, "sm_80")
}

func TestToolkitRefusesASpill(t *testing.T) {
	output, err := assemble(t, Kernel{kernel.Avg, datatype.Int8}.Source(), "sm_75", "--maxrregcount", "24")
	require.Error(t, err)
	assert.Contains(t, output, "spilled")
}
