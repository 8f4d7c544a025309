//go:build cgo

package gpu

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/test/fakegpu"
)

func TestBindingDescribesDevices(t *testing.T) {
	b := newDriverBench(t, fakegpu.Devices, "2", fakegpu.Memory, "5000000000")
	assert.Equal(t, 13000, b.driver.Version())
	assert.Equal(t, 2, b.driver.Devices())
	about := b.on(1).About()
	assert.Equal(t, fakegpu.Name, about.Name)
	assert.Equal(t, []int{1, 7, 5, 4}, []int{about.Index, about.Major, about.Minor, about.Multiprocessors})
	assert.Equal(t, int64(5e9), about.Memory)
	assert.NotEqual(t, b.About().UUID, about.UUID)
	_, err := b.driver.Open(2)
	require.EqualError(t, err, "there is no device 2: CUDA shows 2, counted from 0")
}

func TestBindingSaysWhyThereIsNoDriver(t *testing.T) {
	t.Run("no library", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "libcuda.so.1")
		_, err := loadDriver(libraries{cuda: path})
		require.ErrorContains(t, err, path)
		require.ErrorContains(t, err, "TUTTI_CUDA_LIB")
	})
	t.Run("only the legacy symbol", func(t *testing.T) {
		_, err := loadDriver(libraries{cuda: fakegpu.BuildWithout(t, "cuMemAlloc_v2").CUDA})
		require.ErrorContains(t, err, "has no cuMemAlloc_v2, so it is too old")
	})
	for _, c := range []struct{ name, variable, value, want string }{
		{"no device", fakegpu.Devices, "0", "CUDA_VISIBLE_DEVICES: cuInit: CUDA_ERROR_NO_DEVICE (100)"},
		{"stub", fakegpu.Fail, "cuInit:1:34", "(34): this is NVIDIA's stub library, not a driver"},
		{"mismatch", fakegpu.Fail, "cuInit:1:803", "nvidia-smi works: cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)"},
		{"unnamed code", fakegpu.Fail, "cuDeviceGetCount:1:12345", "cuDeviceGetCount: unknown CUDA error (12345)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			driver, err := loadFakeDriver(t, c.variable, c.value)
			require.ErrorContains(t, err, c.want)
			assert.Nil(t, driver)
		})
	}
}

func TestBindingSaysWhyThereIsNoNCCL(t *testing.T) {
	reason := func(t *testing.T, paths libraries) error {
		driver, err := loadDriver(paths)
		require.NoError(t, err)
		_, err = driverBench{t: t, driver: driver}.on(0).NCCL()
		require.ErrorContains(t, err, "TUTTI_NCCL_LIB")
		return err
	}
	t.Run("no library", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "libnccl.so.2")
		require.ErrorContains(t, reason(t, libraries{fakegpu.BuildPrivate(t).CUDA, path}), path)
	})
	t.Run("no symbol", func(t *testing.T) {
		fakes := fakegpu.BuildWithout(t, "ncclCommFinalize")
		require.ErrorContains(t, reason(t, libraries{fakes.CUDA, fakes.NCCL}), "has no ncclCommFinalize")
		for version, release := range map[string]string{"21805": "2.18.5", "21304": "2.13.4", "2708": "2.7.8"} {
			t.Setenv(fakegpu.NCCLVersion, version)
			require.ErrorContains(t, reason(t, libraries{fakes.CUDA, fakes.NCCL}), "is NCCL "+release+", which is too old for nonblocking")
		}
	})
}

func TestBindingCloses(t *testing.T) {
	dir := t.TempDir()
	b := newDriverBench(t, fakegpu.ReportDir, dir, fakegpu.Fail, "cuEventRecord:2:999")
	other := b.on(0)
	b.load("fold_sum_int8")
	_, err := b.Load(hollowPTX("fold_sum_int8"), "fold_sum_int")
	require.EqualError(t, err, "finding fold_sum_int: cuModuleGetFunction: CUDA_ERROR_NOT_FOUND (500)")
	_, err = b.RecordEvent(b.stream)
	require.NoError(t, err)
	_, err = b.RecordEvent(b.stream)
	require.EqualError(t, err, "cuEventRecord: CUDA_ERROR_UNKNOWN (999)")
	_, err = b.Alloc(1)
	require.NoError(t, err)
	b.pin(1)
	require.NoError(t, b.DestroyStream(b.stream))

	require.NoError(t, b.Close())
	require.NoError(t, b.Close())
	require.Empty(t, fakegpu.ReadReports(t, dir), "the other user still has the context")
	require.NoError(t, other.Close())
	reports := fakegpu.ReadReports(t, dir)
	require.Len(t, reports, 1)
	assert.Equal(t, fakegpu.Live{Allocations: 1, Pinned: 1, Streams: 1, Events: 1}, reports[0].Live)
	calls := reports[0].Calls
	assert.Equal(t, 2, calls["cuModuleUnload"])
	assert.Equal(t, calls["cuCtxPushCurrent_v2"], calls["cuCtxPopCurrent_v2"])
}
