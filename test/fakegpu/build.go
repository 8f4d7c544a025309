package fakegpu

import (
	"archive/tar"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed csrc
var sources embed.FS

const compiler = "cc"

var (
	// A fused multiply-add would round differently from internal/data/kernel.
	compileFlags = []string{"-std=gnu11", "-O2", "-Wall", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", `-DDEVICE_NAME="` + Name + `"`}
	// Each fake NCCL finds the driver beside it by this name, even in a process that has loaded several.
	cudaLinkFlags = []string{"-Wl,-soname,$ORIGIN/" + cudaFile, "-pthread", "-lm"}
)

const cudaFile, ncclFile = "libfakecuda.so", "libfakenccl.so"

// Build returns the fakes, which are compiled once and kept in the user's cache. All who load them in one process share
// their state. It skips the test where they cannot be built.
func Build(t testing.TB) Libraries {
	t.Helper()
	return librariesIn(built(t))
}

// BuildPrivate returns a copy of the fakes, whose counts, faults and memory no other test of this process shares.
func BuildPrivate(t testing.TB) Libraries {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(built(t))))
	return librariesIn(dir)
}

// BuildWithout returns a private copy of the fakes that lacks one symbol, such as cuMemAlloc_v2.
func BuildWithout(t testing.TB, symbol string) Libraries {
	t.Helper()
	objects, dir := built(t), t.TempDir()
	script := filepath.Join(dir, "hide.map")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, "{ global: *; local: %s; };\n", symbol), 0o644))
	require.NoError(t, link(objects, dir, "-Wl,--version-script,"+script))
	return librariesIn(dir)
}

func librariesIn(dir string) Libraries {
	return Libraries{filepath.Join(dir, cudaFile), filepath.Join(dir, ncclFile)}
}

// built returns the folder that holds the libraries and their objects.
func built(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the fake GPU needs Linux")
	}
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skip("the fake GPU needs a C compiler:", err)
	}
	dir, err := buildOnce()
	require.NoError(t, err)
	return dir
}

var buildOnce = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOARCH, compileFlags, cudaLinkFlags)
	if err := tar.NewWriter(hash).AddFS(sources); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tutti-fakegpu", hex.EncodeToString(hash.Sum(nil)[:12]))
	return dir, fillOnce(dir, compile)
})

// fillOnce makes dir unless it exists. It fills a draft and renames it, so that test binaries may race.
func fillOnce(dir string, fill func(draft string) error) error {
	if exists(dir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // A draft that stays is only litter.
	if err := fill(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// compile builds the libraries in dir, and leaves an object beside each source.
func compile(dir string) error {
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	for _, library := range []string{"cuda", "nccl"} {
		if err := runCompiler(filepath.Join(dir, "csrc", library), "*.c", append([]string{"-c"}, compileFlags...)); err != nil {
			return err
		}
	}
	return link(dir, dir)
}

func link(objects, dir string, flags ...string) error {
	l := librariesIn(dir)
	err := runCompiler(filepath.Join(objects, "csrc", "cuda"), "*.o", slices.Concat([]string{"-shared", "-o", l.CUDA}, flags, cudaLinkFlags))
	if err != nil {
		return err
	}
	return runCompiler(filepath.Join(objects, "csrc", "nccl"), "*.o", append([]string{"-shared", "-o", l.NCCL, l.CUDA}, flags...))
}

// runCompiler runs it in dir, on the files there that match pattern.
func runCompiler(dir, pattern string, flags []string) error {
	files, err := fs.Glob(os.DirFS(dir), pattern)
	if err != nil {
		return err
	}
	cmd := exec.Command(compiler, append(files, flags...)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
