//go:build linux

package gpucheck

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/transport/gpu"
)

// longCount is more elements than an eager message may have.
const longCount = 150_001

func alloc[T any](t testing.TB, r rank, n int) gpu.Buffer[T] {
	buf, err := gpu.Alloc[T](r.dev, n)
	require.NoError(t, err)
	return buf
}

func upload[T any](t testing.TB, r rank, data []T) gpu.Buffer[T] {
	buf := alloc[T](t, r, len(data))
	require.NoError(t, buf.Upload(r.ctx, data))
	return buf
}

func download[T any](t testing.TB, r rank, buf gpu.Buffer[T]) []T {
	data := make([]T, buf.Len())
	require.NoError(t, buf.Download(r.ctx, data))
	return data
}

// series returns n numbers that start there.
func series(first, n int) []int32 {
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(first + i)
	}
	return data
}

// requireSame shows the first difference, and not thousands of elements.
func requireSame[T comparable](t testing.TB, want, got []T, what ...any) {
	t.Helper()
	require.Len(t, got, len(want), what...)
	for i := range want {
		if want[i] != got[i] {
			require.Failf(t, "wrong data", "%s: element %d of %d is %v, not %v", fmt.Sprint(what...), i, len(want), got[i], want[i])
		}
	}
}

func busyFile(dir string, rank int) string { return filepath.Join(dir, fmt.Sprint("busy-", rank)) }

// holdStream keeps the fake's default stream busy until the result is called.
func (r rank) holdStream(t testing.TB) (release func()) {
	require.NoError(t, os.WriteFile(busyFile(r.dir, r.Rank()), nil, 0o600))
	return func() { _ = os.Remove(busyFile(r.dir, r.Rank())) }
}

func stallFile(dir string, rank int) string { return filepath.Join(dir, fmt.Sprint("stall-", rank)) }

// stallNCCL keeps the kernels of the fake NCCL in this process from moving, until release. begun waits until one is in the GPU.
func (r rank) stallNCCL(t testing.TB) (begun, release func()) {
	path := stallFile(r.dir, r.Rank())
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	begun = func() {
		for must(os.Stat(path)).Size() == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	return begun, func() { _ = os.Remove(path) }
}
