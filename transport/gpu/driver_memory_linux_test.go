//go:build cgo

package gpu

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/test/fakegpu"
)

func TestBindingCopies(t *testing.T) {
	b := newDriverBench(t, fakegpu.Devices, "2")
	p, far := b.put([]byte("abcdefgh")), b.on(1).put([]byte("XYZ"))
	require.NoError(t, b.Copy(p+1, far+1, 2, b.stream))
	require.NoError(t, b.Zero(p+5, 2, b.stream))
	require.NoError(t, b.Upload(p, nil, b.stream))
	assert.Equal(t, "aYZde\x00\x00h", string(b.get(p, 8)))
}

func TestBindingRunsOutOfMemory(t *testing.T) {
	b := newDriverBench(t, fakegpu.Memory, "100", fakegpu.Pinned, "10")
	b.alloc(60)
	_, err := b.Alloc(41)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY (2)")
	b.alloc(40)
	_, err = b.AllocPinned(11)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	assert.Len(t, b.pin(10), 10)
}

func TestBindingLocates(t *testing.T) {
	b := newDriverBench(t, fakegpu.Devices, "2")
	p := b.alloc(100)
	for asked, want := range map[int]int{9: 9, 10: 10, 11: 10} {
		found, err := b.Locate(p+90, asked)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}

	far, pinned := b.on(1).alloc(1), b.pin(1)
	freed, err := b.Alloc(1)
	require.NoError(t, err)
	require.NoError(t, b.Free(freed))
	for p, want := range map[cuda.Pointer]string{
		far:                                      "is memory of device 1, not of device 0",
		cuda.Pointer(unsafe.Pointer(&pinned[0])): "is a host pointer",
		cuda.Pointer(unsafe.Pointer(t)):          "CUDA does not know the address",
		freed:                                    "host memory, or has been freed",
	} {
		_, err := b.Locate(p, 1)
		require.ErrorContains(t, err, want)
	}
}

func TestBindingFollowsEvents(t *testing.T) {
	b := newDriverBench(t)
	p, first, second := b.put([]byte{1}), b.pin(1), b.pin(1)
	require.NoError(t, b.Download(first, p, b.stream))
	e, err := b.RecordEvent(b.stream)
	require.NoError(t, err)
	require.NoError(t, b.Download(second, p, b.stream))
	require.NoError(t, pollBinding(func() (bool, error) { return b.EventDone(e) }))
	assert.Equal(t, []byte{1}, first)
	assert.NotEqual(t, []byte{1}, second, "the fake does nothing beyond the event")
	require.NoError(t, b.DestroyEvent(e))
	b.drain()
	assert.Equal(t, []byte{1}, second)
}

func TestBindingSeesABusyDefaultStream(t *testing.T) {
	busy := filepath.Join(t.TempDir(), "busy")
	require.NoError(t, os.WriteFile(busy, nil, 0o644))
	b := newDriverBench(t, fakegpu.Busy, busy)
	e, err := b.RecordEvent(0)
	require.NoError(t, err)
	for _, want := range []bool{false, false, false, true} {
		if want {
			require.NoError(t, os.Remove(busy))
		}
		reached, err := b.EventDone(e)
		require.NoError(t, err)
		assert.Equal(t, []bool{want, want, true}, []bool{reached, b.idle(0), b.idle(b.stream)})
	}
}

func TestBindingPollsWithoutAllocating(t *testing.T) {
	b := newDriverBench(t)
	e, err := b.RecordEvent(b.stream)
	require.NoError(t, err)
	q := b.joinHere(b.newID(), 0, 1)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, _ = b.Idle(b.stream)
		_, _ = b.EventDone(e)
		_, _ = q.Poll()
	}))
}

func TestBindingReportsAFaultedDevice(t *testing.T) {
	b := newDriverBench(t, fakegpu.Fail, "cuStreamQuery:2:700")
	require.NoError(t, b.Zero(b.alloc(1), 1, b.stream))
	require.False(t, b.idle(b.stream))
	for range 2 {
		idle, err := b.Idle(b.stream)
		require.EqualError(t, err, "cuStreamQuery: CUDA_ERROR_ILLEGAL_ADDRESS (700)")
		assert.False(t, idle)
	}
}

func TestBindingSharesMemoryBetweenProcesses(t *testing.T) {
	b := newDriverBench(t)
	if text, ok := rerunWith(); ok {
		p, again := b.importText(text), b.importText(text)
		require.Equal(t, p, again)
		require.NoError(t, b.Unimport(again))
		require.NoError(t, b.Copy(p+2, p, 2, b.stream))
		b.drain()
		return // With an open left, which does not outlive the process.
	}
	p := b.put([]byte("ab--"))
	h, err := b.Export(p)
	require.NoError(t, err)
	_, err = b.Import(h)
	require.EqualError(t, err, "cuIpcOpenMemHandle: CUDA_ERROR_INVALID_CONTEXT (201)")
	_, err = b.Import(cuda.Handle{})
	require.ErrorContains(t, err, "CUDA_ERROR_INVALID_VALUE")

	output, err := rerunTest(t, hex.EncodeToString(h[:])).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "abab", string(b.get(p, 4)))
}

func (b driverBench) importText(text string) cuda.Pointer {
	b.t.Helper()
	h, err := hex.DecodeString(text)
	require.NoError(b.t, err)
	p, err := b.Import(cuda.Handle(h))
	require.NoError(b.t, err)
	return p
}
