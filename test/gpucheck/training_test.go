//go:build linux

package gpucheck

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

// uploadList returns buffers of these lengths, which hold one series.
func uploadList(t testing.TB, r rank, first int, lengths ...int) (list []gpu.Buffer[int32]) {
	for _, n := range lengths {
		list, first = append(list, upload(t, r, series(first, n))), first+n
	}
	return list
}

func requireSeries(t testing.TB, r rank, first int, list []gpu.Buffer[int32]) {
	t.Helper()
	for i, buf := range list {
		requireSame(t, series(first, buf.Len()), download(t, r, buf), "buffer ", i)
		first += buf.Len()
	}
}

func TestLists(t *testing.T) {
	each(t, pick([]setup{host, mixed, nccl}, append([]setup{mixed}, paths...)), func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			// Against the fake, a bucket holds 25,600 elements.
			for _, lengths := range [][]int{{0}, {7}, {0, 1, 0, 300, 2, 0}, {26_000, 3, 20_000, 5597, 9, 52_000, 1}} {
				src, dst := uploadList(t, r, 2*r.Rank(), lengths...), uploadList(t, r, -1<<20, lengths...)
				require.NoError(t, r.Do(r.ctx, comm.AllReduce(dst, src, op.Avg)))
				requireSeries(t, r, 2, dst)
				requireSeries(t, r, 2*r.Rank(), src)
				require.NoError(t, r.Do(r.ctx, comm.Broadcast(src, 1).Sync(comm.AllSync, comm.AllSync)))
				requireSeries(t, r, 2, src)

				list := uploadList(t, r, r.Rank(), lengths...)
				require.NoError(t, must(r.Prepare(comm.AllReduce(list, list, op.Max).Key("list"))).Do(r.ctx))
				requireSeries(t, r, 2, list)
			}

			list := uploadList(t, r, 0, 4, 4)
			require.ErrorContains(t, r.Do(r.ctx, comm.AllReduce(append(list, list[0]), append(list, list[0]), op.Sum)), "overlap")
			require.ErrorContains(t, r.Do(r.ctx, comm.Broadcast([]any{list[0], []int32{1}}, 0)), "give them one type")
			require.NoError(t, list[1].Free())
			require.ErrorContains(t, r.Do(r.ctx, comm.Broadcast(list, 0)), "has been freed")

			list = uploadList(t, r, 0, 4+r.Rank()%2, 4-r.Rank()%2)
			fresh := withPath(t, r, r.Comm)
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
			require.ErrorIs(t, fresh.Do(r.ctx, comm.AllReduce(list, list, op.Sum)), comm.ErrMismatch)
		})
	})
}

func TestTheShortBuffersOfAListShareACollective(t *testing.T) {
	needsFake(t)
	o := job{setup: nccl.of(2)}.run(t, func(r rank) {
		list := uploadList(t, r, r.Rank(), slices.Repeat([]int{10, 100}, 25)...)
		require.NoError(t, r.Do(r.ctx, comm.AllReduce(list, list, op.Max)))
		requireSeries(t, r, 1, list)
	})
	assert.True(t, isRank() || o.calls("ncclAllReduce") == 2*2, "each rank has the trial's, and one more")
}

func TestKeys(t *testing.T) {
	each(t, pick([]setup{ipc, nccl}, paths), func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			var loops sync.WaitGroup
			for _, key := range rand.New(rand.NewPCG(uint64(r.Rank()), 0)).Perm(pick(6, 30)) {
				loops.Go(func() {
					for round := range 3 {
						buf := upload(t, r, series(100*key+round+2*r.Rank(), 1+1000*key))
						call := comm.AllReduce(buf, buf, op.Avg).Key(fmt.Sprint("layer ", key))
						if key%2 == 1 {
							call = call.Sync(comm.AllSync, comm.AllSync)
						}
						if assert.NoError(t, r.Do(r.ctx, call)) {
							assert.True(t, slices.Equal(series(100*key+round+2, buf.Len()), download(t, r, buf)), "key %d, round %d", key, round)
						}
					}
				})
			}
			sweep(t, r, []string{"allreduce", "alltoall"}, 1000)
			loops.Wait()
		})
	})
}

func TestAKeyThatIsNotReadyHoldsUpNoOther(t *testing.T) {
	needsFake(t)
	job{setup: ipc.of(2)}.run(t, func(r rank) {
		driver := r.dev.Backend().GPU
		stream := must(driver.NewStream())
		defer func() { require.NoError(t, driver.DestroyStream(stream)) }()
		busy, ready, lone := upload(t, r, series(r.Rank(), 8)), upload(t, r, series(r.Rank(), 8)).On(gpu.Stream(stream)), alloc[int32](t, r, 8)
		release := r.holdStream(t)
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		unmatched := r.Start(ctx, comm.Broadcast(lone, 0).Key(fmt.Sprint("only on ", r.Rank())))
		first := r.Start(r.ctx, comm.AllReduce(busy, busy, op.Max).Key("busy"))
		require.NoError(t, r.Do(r.ctx, comm.AllReduce(ready, ready, op.Max).Key("ready")))
		release()
		require.NoError(t, first.Wait())
		requireSame(t, series(1, 8), download(t, r, busy))

		if r.Rank() == 1 {
			require.NoError(t, r.Do(r.ctx, comm.Send([]byte{}, 0, 0)))
		} else {
			require.NoError(t, r.Do(r.ctx, comm.Recv([]byte{}, 1, 0)))
			cancel()
		}
		require.Error(t, unmatched.Wait())
		require.NoError(t, lone.Free(), "nothing uses it any more")
	})
}

// Undetected, each rank would write to a workspace that the other does not read.
func TestKeyedCallsOnDevicesThatDoNotMatch(t *testing.T) {
	job{setup: ipc.of(2)}.run(t, func(r rank) {
		second := must(gpu.Open(r.ctx, r.Comm))
		defer func() { assert.NoError(t, second.Close()) }()
		bufs := []gpu.Buffer[int32]{alloc[int32](t, r, 8), must(gpu.Alloc[int32](second, 8))}
		for _, buf := range bufs {
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(buf, buf, op.Sum).Key("k")))
		}
		err := r.Do(r.ctx, comm.AllReduce(bufs[r.Rank()], bufs[r.Rank()], op.Sum).Key("k"))
		require.ErrorIs(t, err, comm.ErrMismatch)
		require.ErrorContains(t, err, "use one Device for all")
	})
}
