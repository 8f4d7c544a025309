//go:build cgo

package gpu

import (
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/test/fakegpu"
)

func TestFakeDefersWork(t *testing.T) {
	b := newDriverBench(t)
	p, pinned := b.alloc(1), b.pin(1)
	assert.NotEqual(t, []byte{0}, b.get(p, 1), "fresh memory holds junk")
	pinned[0] = 1
	require.NoError(t, b.Upload(p, pinned, b.stream))
	require.False(t, b.idle(b.stream))
	pinned[0] = 2
	require.True(t, b.idle(b.stream))
	assert.Equal(t, []byte{2}, b.get(p, 1))
}

// Each mistake is made in a process of its own, with 64 bytes of device 0 at hand.
var mistakesTheFakeCatches = map[string]struct {
	want string
	make func(b driverBench, p cuda.Pointer) error
}{
	"past the end": {"cuMemsetD8Async: 64 bytes at offset 1 are out of bounds", func(b driverBench, p cuda.Pointer) error {
		return b.Zero(p+1, 64, b.stream)
	}},
	"pageable source": {"is not pinned memory", func(b driverBench, p cuda.Pointer) error {
		return b.Upload(p, make([]byte, 1), b.stream)
	}},
	"early free": {"cuMemFree_v2: queued work still uses", func(b driverBench, p cuda.Pointer) error {
		require.NoError(b.t, b.Zero(p, 1, b.stream))
		return b.Free(p)
	}},
	"early unpinning": {"cuMemFreeHost: queued work still uses", func(b driverBench, p cuda.Pointer) error {
		pinned := b.pin(1)
		require.NoError(b.t, b.Upload(p, pinned, b.stream))
		return b.FreePinned(pinned)
	}},
	"export of the inside": {"is not the base of an allocation", func(b driverBench, p cuda.Pointer) error {
		_, err := b.Export(p + 16)
		return err
	}},
	"stream of another device": {"the stream belongs to device 1", func(b driverBench, p cuda.Pointer) error {
		return b.Zero(p, 1, b.on(1).stream)
	}},
	"use after Close": {"the context is not retained", func(b driverBench, p cuda.Pointer) error {
		require.NoError(b.t, b.Close())
		return b.Free(p)
	}},
	"unaligned fold": {"must be multiples of 16", func(b driverBench, p cuda.Pointer) error {
		return b.Launch(b.load("fold_sum_int8"), 1, 32, b.stream, uint64(p), uint64(p), 24, 1, 2)
	}},
	"call in progress": {"may only be polled or aborted", func(b driverBench, p cuda.Pointer) error {
		return b.beginJoin(b.newID(), 0, 1).Broadcast(p, 1, 0, b.stream)
	}},
	"partial overlap": {"the buffers overlap", func(b driverBench, p cuda.Pointer) error {
		return joinBenches(b)[0].AllReduce(cuda.Reduction{Dst: p + 1, Src: p, Count: 2}, b.stream)
	}},
	"abort from another thread": {"ncclCommAbort: the communicator was made by another thread", func(b driverBench, _ cuda.Pointer) error {
		return b.beginJoin(b.newID(), 0, 1).(*threadedComm).comm.Abort()
	}},
	"second communicator of a thread": {"the thread has served another communicator", func(b driverBench, _ cuda.Pointer) error {
		require.NoError(b.t, b.joinHere(b.newID(), 0, 1).Abort())
		return b.joinHere(b.newID(), 0, 1).Abort()
	}},
	"free beside NCCL": {"cuMemFree_v2: this may deadlock with the NCCL operation", func(b driverBench, p cuda.Pointer) error {
		other := b.on(1)
		require.NoError(b.t, joinBenches(other)[0].Broadcast(other.alloc(1), 1, 0, other.stream))
		return b.Free(p)
	}},
	"two communicators at once": {"this may deadlock with another communicator's operation", func(b driverBench, p cuda.Pointer) error {
		first, second := joinBenches(b)[0], joinBenches(b)[0]
		require.NoError(b.t, first.Broadcast(p, 1, 0, b.stream))
		return second.Broadcast(p+1, 1, 0, b.stream)
	}},
	"unmapped memory": {"is reserved, but not mapped", func(b driverBench, _ cuda.Pointer) error {
		return b.Zero(b.alloc(2*fakegpu.PageSize), fakegpu.PageSize+1, b.stream)
	}},
	"mismatched counts": {"mismatched calls: rank 1 has ncclBroadcast(count 2", func(b driverBench, p cuda.Pointer) error {
		other := b.on(1)
		comms, room := joinBenches(b, other), other.alloc(2)
		require.NoError(b.t, comms[0].Broadcast(p, 1, 0, b.stream))
		require.NoError(b.t, pollBinding(comms[0].Poll))
		for range 2 {
			b.idle(b.stream)
		}
		return other.complete(comms[1], comms[1].Broadcast(room, 2, 0, other.stream))
	}},
}

func TestFakeCatchesMistakes(t *testing.T) {
	for name, mistake := range mistakesTheFakeCatches {
		t.Run(name, func(t *testing.T) {
			if _, ok := rerunWith(); ok {
				b := newDriverBench(t, fakegpu.Devices, "2", fakegpu.Pages, "m-")
				p, err := b.Alloc(64)
				require.NoError(t, err)
				require.NoError(t, mistake.make(b, p))
				return
			}
			assertFakeAborts(t, mistake.want)
		})
	}
}

func assertFakeAborts(t *testing.T, want string) {
	t.Helper()
	fakegpu.Build(t) // Skips if need be.
	output, err := rerunTest(t, "").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), fakegpu.Violation)
	assert.Contains(t, string(output), want)
}

func TestFakeCatchesFreeingWhatIsImported(t *testing.T) {
	handle, ok := rerunWith()
	if !ok {
		assertFakeAborts(t, "imported")
		return
	}
	b := newDriverBench(t)
	if handle != "" {
		b.importText(handle)
		require.NoError(t, b.Unimport(b.importText(handle)))
		fmt.Println()
		_, _ = io.Copy(io.Discard, os.Stdin) // Until the exporter is gone.
		return
	}
	p, err := b.Alloc(1)
	require.NoError(t, err)
	h, err := b.Export(p)
	require.NoError(t, err)
	importer := rerunTest(t, hex.EncodeToString(h[:]))
	input, err := importer.StdinPipe()
	require.NoError(t, err)
	output, err := importer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, importer.Start())
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, b.Free(p))
	require.NoError(t, input.Close())
}
