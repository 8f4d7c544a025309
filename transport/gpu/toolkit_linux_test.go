//go:build cgo

package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/device/cuda"
)

// toolkitFile returns the one file that matches pattern under the prefix that install-toolkit.sh filled.
func toolkitFile(t *testing.T, pattern string) string {
	t.Helper()
	prefix := os.Getenv("TUTTI_TEST_TOOLKIT")
	if prefix == "" {
		t.Skip("this needs NVIDIA's files: run make test-toolkit")
	}
	found, err := filepath.Glob(filepath.Join(prefix, pattern))
	require.NoError(t, err)
	require.Len(t, found, 1, "%s in %s", pattern, prefix)
	return found[0]
}

func goFactsInC() string {
	var facts strings.Builder
	for expression, value := range map[string]any{
		"ncclInt8": cuda.Int8, "ncclUint8": cuda.Uint8, "ncclInt32": cuda.Int32, "ncclUint32": cuda.Uint32,
		"ncclInt64": cuda.Int64, "ncclUint64": cuda.Uint64, "ncclFloat16": cuda.Float16, "ncclFloat32": cuda.Float32,
		"ncclFloat64": cuda.Float64, "ncclBfloat16": cuda.BFloat16,
		"ncclSum": cuda.Sum, "ncclProd": cuda.Prod, "ncclMax": cuda.Max, "ncclMin": cuda.Min,
		"sizeof(CUipcMemHandle)": len(cuda.Handle{}), "sizeof(ncclUniqueId)": len(cuda.ID{}), "sizeof(CUuuid)": len(cuda.About{}.UUID),
		"NCCL_VERSION(2, 19, 0)": oldestNCCL,
	} {
		fmt.Fprintf(&facts, "_Static_assert(%d == %s, \"Go value of %[2]s\");\n", value, expression)
	}
	return facts.String()
}

// compileAgainstToolkit checks our declarations, after edit has changed them.
func compileAgainstToolkit(t *testing.T, edit *strings.Replacer) (output string, err error) {
	t.Helper()
	cudaHeader, ncclHeader := toolkitFile(t, "targets/*/include/cuda.h"), toolkitFile(t, "include/nccl.h")
	// nccl.h includes these, which need the compiler's own headers, but it uses just one name of theirs.
	headers := map[string]string{"cuda_runtime.h": "typedef CUstream cudaStream_t;\n#define CUDART_VERSION CUDA_VERSION\n", "cuda_fp16.h": "", "cuda_bf16.h": ""}
	headers["go_facts.h"] = goFactsInC()
	for _, name := range []string{"driver_abi.h", "nccl_abi.h"} {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		headers[name] = string(text)
	}
	dir := t.TempDir()
	for name, text := range headers {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(edit.Replace(text)), 0o644))
	}
	said, err := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-Wall", "-Werror",
		"-I", dir, "-isystem", filepath.Dir(cudaHeader), "-isystem", filepath.Dir(ncclHeader), "testdata/toolkit_abi.c").CombinedOutput()
	return string(said), err
}

func TestToolkitAgreesWithOurDeclarations(t *testing.T) {
	output, err := compileAgainstToolkit(t, strings.NewReplacer())
	require.NoError(t, err, output)
}

func TestToolkitFindsWrongDeclarations(t *testing.T) {
	for want, edit := range map[string]*strings.Replacer{
		"symbol of cuMemAlloc":     strings.NewReplacer(`cuMemAlloc, "_v2"`, `cuMemAlloc, ""`),
		"type of cuMemAlloc":       strings.NewReplacer("(cu_pointer *, size_t)", "(cu_pointer *, unsigned)"),
		"type of ncclReduce":       strings.NewReplacer("cu_enum, cu_enum, int,", "cu_enum, int, cu_enum,"),
		"layout of CUipcMemHandle": strings.NewReplacer("bytes[64]", "bytes[32]"),
		"field magic":              strings.NewReplacer("X(size_t, size)", "X(unsigned, size)"),
		"value of ncclInProgress":  strings.NewReplacer("ncclInProgress, 7", "ncclInProgress, 8"),
		"Go value of ncclMax":      strings.NewReplacer("2 == ncclMax", "3 == ncclMax"),
	} {
		t.Run(want, func(t *testing.T) {
			output, err := compileAgainstToolkit(t, edit)
			require.Error(t, err)
			require.Contains(t, output, `"`+want+`"`)
		})
	}
}

// The driver is started only when every symbol has resolved.
func TestToolkitStubIsRecognized(t *testing.T) {
	_, err := loadDriver(libraries{cuda: toolkitFile(t, "targets/*/lib/stubs/libcuda.so")})
	require.ErrorContains(t, err, "cuInit: CUDA_ERROR_STUB_LIBRARY (34): this is NVIDIA's stub library, not a driver")
}

func TestToolkitNCCLLoads(t *testing.T) {
	library, err := loadNCCLLibrary(toolkitFile(t, "lib/libnccl.so.2"))
	require.NoError(t, err)
	require.NotNil(t, library.table.ncclGetLastError)
	header, err := os.ReadFile(toolkitFile(t, "include/nccl.h"))
	require.NoError(t, err)
	require.Contains(t, string(header), fmt.Sprintf("NCCL_VERSION_CODE %d\n", library.version))
}
