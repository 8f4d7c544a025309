//go:build linux

package gpucheck

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

// The driver stands for another CUDA library here, which has memory and a stream of its own.
func TestACallWaitsForTheStreamOfWrappedMemory(t *testing.T) {
	each(t, []setup{staged.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			driver, other := r.dev.Backend().GPU, 1-r.Rank()
			memory, stream, pinned := must(driver.Alloc(4*longCount+4)), must(driver.NewStream()), must(driver.AllocPinned(4*longCount))
			buf, room := must(gpu.Wrap[int32](r.dev, uintptr(memory)+4, longCount, gpu.Stream(stream))), alloc[int32](t, r, longCount)
			write := func(first int) {
				copy(pinned, element.Bytes(series(first, longCount)))
				require.NoError(t, driver.Upload(cuda.Pointer(buf.Pointer()), pinned, stream))
			}

			write(r.Rank())
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(room, buf, op.Max)))
			requireSame(t, series(1, longCount), download(t, r, room))
			for i, n := range []int{10, longCount} {
				write(10*i + 10 + r.Rank())
				require.NoError(t, r.Do(r.ctx, comm.Send(buf.Slice(0, n), other, 0), comm.Recv(room, other, 0)))
				requireSame(t, series(10*i+10+other, n), download(t, r, room.Slice(0, n)))

				write(-1000)
				require.NoError(t, r.Do(r.ctx, comm.Send(room.Slice(0, n), other, 0), comm.Recv(buf, other, 0)))
				requireSame(t, series(10*i+10+r.Rank(), n), download(t, r, buf.Slice(0, n)))
			}
			write(7)
			requireSame(t, series(7, longCount), download(t, r, buf))

			require.NoError(t, driver.Free(memory))
			err := r.Do(r.ctx, comm.Send(buf, other, 0))
			require.ErrorIs(t, err, comm.ErrInvalid)
			require.ErrorContains(t, err, "freed by its owner")
			require.NoError(t, driver.FreePinned(pinned))
			require.NoError(t, driver.DestroyStream(stream))
		})
	})
}

// must panics, which fails the rank's process.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAStreamThatNeverMovesCanBeGivenUp(t *testing.T) {
	needsFake(t)
	each(t, []setup{staged.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			buf := upload(t, r, series(5, 10))
			soon := func() context.Context {
				ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
				t.Cleanup(cancel)
				return ctx
			}
			if r.Rank() == 1 {
				got := make([]int32, 10)
				require.NoError(t, r.Do(r.ctx, comm.Recv(got, 0, comm.AnyTag)))
				assert.Equal(t, series(100, 10), got)
				require.NoError(t, r.Do(r.ctx, comm.Send([]byte{}, 0, 0)))
				require.ErrorIs(t, r.Do(r.ctx, comm.Broadcast(buf, 0)), comm.ErrAborted)
				return
			}
			defer r.holdStream(t)()
			require.ErrorIs(t, buf.Download(soon(), make([]int32, 10)), context.DeadlineExceeded)
			stuck, behind := r.Start(soon(), comm.Send(buf, 1, 0)), r.Start(r.ctx, comm.Send(series(100, 10), 1, 1))
			require.ErrorIs(t, stuck.Wait(), context.DeadlineExceeded)
			require.NoError(t, behind.Wait())
			require.NoError(t, r.Do(r.ctx, comm.Recv([]byte{}, 1, 0)))
			require.ErrorIs(t, r.Do(soon(), comm.Broadcast(buf, 0)), context.DeadlineExceeded)
		})
	})
}
