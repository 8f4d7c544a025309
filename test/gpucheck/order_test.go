//go:build linux

package gpucheck

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

func syncedMax(buf gpu.Buffer[int32]) comm.Call {
	return comm.AllReduce(buf, buf, op.Max).Sync(comm.AllSync, comm.AllSync)
}

// Rank 1 comes late, so on rank 0 the plain collective is ready while the earlier one is still in its entry barrier.
func TestACollectiveWithSyncModesStaysAheadOfAPlainOne(t *testing.T) {
	each(t, []setup{host.of(2), staged.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			fresh := must(r.Dup(r.ctx))
			for range 2 { // the first collective of a communicator also agrees on the path
				synced, plain := upload(t, r, series(r.Rank(), 20_000)), upload(t, r, series(10+r.Rank(), 30_000))
				if r.Rank() == 1 {
					require.NoError(t, r.Do(r.ctx, comm.Barrier()))
				}
				requests := comm.Requests{fresh.Start(r.ctx, syncedMax(synced)), fresh.Start(r.ctx, comm.AllReduce(plain, plain, op.Min))}
				if r.Rank() == 0 {
					require.NoError(t, r.Do(r.ctx, comm.Barrier()))
				}
				require.NoError(t, requests.WaitAll())
				requireSame(t, series(1, 20_000), download(t, r, synced))
				requireSame(t, series(10, 30_000), download(t, r, plain))
			}
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			require.NoError(t, fresh.Close())
		})
	})
}

func TestAFailureInAnEntryBarrierEndsTheCollectivesBehindIt(t *testing.T) {
	job{setup: host.of(2)}.run(t, func(r rank) {
		fresh, synced, plain := must(r.Dup(r.ctx)), alloc[int32](t, r, 8), alloc[int32](t, r, 8)
		if r.Rank() == 1 {
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			fresh.Abort(nil)
		} else {
			request := fresh.Start(r.ctx, syncedMax(synced), comm.Broadcast(plain, 0))
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			watchdog := time.AfterFunc(20*time.Second, func() { panic("the group has not ended") }) // Close would hang too
			defer watchdog.Stop()
			require.ErrorIs(t, request.Wait(), comm.ErrAborted)
		}
		require.NoError(t, synced.Free())
		require.NoError(t, plain.Free())
		require.NoError(t, r.Do(r.ctx, comm.Barrier()))
	})
}

// A prepared group meets its freed buffer only when the calls before that one have been queued on the device.
func TestAGoodCollectiveFollowsARefusedGroup(t *testing.T) {
	each(t, []setup{host.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			fresh := must(r.Dup(r.ctx))
			for range 2 { // the first time, the refused collective would have agreed on the path
				plain, synced, freed := upload(t, r, series(r.Rank(), 8)), upload(t, r, series(r.Rank(), 8)), alloc[int32](t, r, 8)
				group := must(fresh.Prepare(comm.Broadcast(plain, 0), syncedMax(synced), comm.Broadcast(freed, 0)))
				require.NoError(t, freed.Free())
				require.ErrorIs(t, group.Do(r.ctx), comm.ErrInvalid)
				requireSame(t, series(r.Rank(), 8), download(t, r, synced))
				require.NoError(t, synced.Free())

				require.NoError(t, fresh.Do(r.ctx, comm.AllReduce(plain, plain, op.Max)))
				requireSame(t, series(1, 8), download(t, r, plain))
			}
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			require.NoError(t, fresh.Close())
		})
	})
}

// Only the first send is in the busy stream, so the second has copied the buffer long before it. The others use another Device.
func TestAReceiveWaitsForEverySendOfItsBuffer(t *testing.T) {
	needsFake(t)
	job{setup: staged.of(2)}.run(t, func(r rank) {
		other := must(gpu.Open(r.ctx, r.Comm))
		defer func() { require.NoError(t, other.Close()) }()
		if r.Rank() == 1 {
			first, second := make([]int32, 8), make([]int32, 8)
			require.NoError(t, r.Do(r.ctx, comm.Send(series(100, 8), 0, 0), comm.Recv(first, 0, 0), comm.Recv(second, 0, 1)))
			require.Equal(t, [][]int32{series(0, 8), series(0, 8)}, [][]int32{first, second})
			return
		}
		driver, buf := r.dev.Backend().GPU, upload(t, r, series(0, 8))
		stream := must(driver.NewStream())
		idle := must(gpu.Wrap[int32](other, buf.Pointer(), 8, gpu.Stream(stream)))
		require.NoError(t, r.Do(r.ctx, comm.Probe[int32](nil, 1, 0)))
		time.AfterFunc(50*time.Millisecond, r.holdStream(t))
		require.NoError(t, r.Do(r.ctx, comm.Send(buf, 1, 0), comm.Send(idle, 1, 1), comm.Recv(idle, 1, 0)))
		requireSame(t, series(100, 8), download(t, r, buf))
		require.NoError(t, driver.DestroyStream(stream))
	})
}
