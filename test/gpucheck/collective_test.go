//go:build linux

package gpucheck

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/reference"
	"github.com/tutti/tutti/transport/gpu"
)

// sweep runs every collective at each count, in place and not, and checks all the memory round its buffers too.
func sweep(t testing.TB, r rank, collectives []string, counts ...int) {
	room := alloc[int32](t, r, 4*r.Size()*slices.Max(counts)+100)
	defer func() { assert.NoError(t, room.Free()) }()
	turn := 0
	for _, collective := range collectives {
		for _, count := range counts {
			for _, k := range (reference.Case{Collective: collective, Count: count}).Placements() {
				if k.Inbox {
					continue
				}
				turn++
				k.Op, k.Root, k.Salt = op.Arithmetic()[turn%5], turn/2%r.Size(), turn
				if k.Op == op.Avg && strings.HasSuffix(collective, "scan") {
					k.Op = op.Sum
				}
				require.NoError(t, reference.RunOnDevice(r.ctx, r.Comm, k, reference.Way(turn/4%3), room))
			}
		}
	}
}

func TestEveryCollective(t *testing.T) {
	setups := append(pick([]setup{mixed.of(2), ipc.of(1), nccl.of(1), ipc.of(2).inOneProcess()}, []setup{
		mixed, staged.of(1), ipc.of(1), ipc.of(2), ipc.of(4), nccl.of(1), nccl.of(2), nccl.of(4),
		host.inOneProcess(), ipc.inOneProcess(), nccl.of(2).inOneProcess(),
	}), paths...)
	several := pick(12_501, 33_333) // elements that take several pieces on every path
	each(t, setups, func(t *testing.T, s setup) {
		o := job{setup: s}.run(t, func(r rank) { sweep(t, r, reference.Collectives(), 0, 1, 1001, several) })
		if *hardware || isRank() || s.path == gpu.Host {
			return
		}
		assert.NotEmpty(t, o.reports)
		assert.Equal(t, s.path == gpu.NCCL, o.calls("ncclAllReduce") > s.ranks, "beyond the trial")
		assert.Equal(t, s.path == gpu.IPC && s.ranks > 1 && !s.oneProcess, o.calls("cuIpcOpenMemHandle") > 0)
		assert.Equal(t, s.path != gpu.Staged, o.calls("cuLaunchKernel") > s.ranks, "beyond the trial")
	})
}

func TestMoreThanTheWorkingMemoryHolds(t *testing.T) {
	if !*hardware {
		t.Skip("against the fake, the other tests shrink the working memory instead")
	}
	each(t, []setup{staged.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s, fullSize: true}.run(t, func(r rank) {
			sweep(t, r, []string{"allreduce", "broadcast", "alltoallv", "scan", "sendrecv"}, 20_000_003)
		})
	})
}

func TestDirectPathsStayOnTheDevice(t *testing.T) {
	needsFake(t)
	each(t, []setup{ipc, nccl}, func(t *testing.T, s setup) {
		o := job{setup: s}.run(t, func(r rank) {
			a, b := alloc[float32](t, r, 3*longCount), alloc[float32](t, r, 3*longCount)
			for range 3 {
				require.NoError(t, r.Do(r.ctx, comm.AllReduce(a, a, op.Avg)))
				require.NoError(t, r.Do(r.ctx, comm.AllToAll(a, b).Using(algo.Auto)))
				require.NoError(t, r.Do(r.ctx, comm.Send(a, (r.Rank()+1)%3, 0), comm.Recv(b, (r.Rank()+2)%3, 0)))
			}
		})
		if !isRank() {
			assert.Len(t, o.reports, 3)
			assert.LessOrEqual(t, o.calls("cuMemcpyHtoD")+o.calls("cuMemcpyDtoH"), 3*3, "only the trial copies to and from the host")
			assert.LessOrEqual(t, o.calls("cuIpcOpenMemHandle"), 3*(2+2), "each workspace and chunk is opened once")
		}
	})
}

func TestWhatNoKernelDoes(t *testing.T) {
	type pair struct{ First, Last int32 }
	ends := op.Func(func(a, b pair) pair { return pair{a.First, b.Last} })
	each(t, paths, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			own := int32(r.Rank())
			pairs := upload(t, r, slices.Repeat([]pair{{own, own}}, 9000))
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(pairs, pairs, ends)))
			requireSame(t, slices.Repeat([]pair{{0, 2}}, 9000), download(t, r, pairs))

			lowest := upload(t, r, []op.Loc[float32]{{Value: float32((own + 1) % 3), Index: int(own)}})
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(lowest, lowest, op.MinLoc)))
			assert.Equal(t, []op.Loc[float32]{{Value: 0, Index: 2}}, download(t, r, lowest))

			weighted := upload(t, r, []int32{1, 10})
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(weighted, weighted, op.PreMulSum(own+1)).Sync(comm.AllSync, comm.AllSync)))
			assert.Equal(t, []int32{6, 60}, download(t, r, weighted))

			// The order of these sums shows in their bits.
			data := []float32{[]float32{1e8, 1, -1e8}[own], []float32{1, 1e8, -1e8}[own], []float32{1e8, -1e8, 1}[own]}
			onDevice := upload(t, r, data)
			exact := op.Sum.Reproducible()
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(data, data, exact), comm.AllReduce(onDevice, onDevice, exact)))
			assert.Equal(t, data, download(t, r, onDevice))

			room := alloc[int32](t, r, 200_000)
			for _, a := range algo.For("allreduce") {
				k := reference.Case{Collective: "allreduce", Algorithm: a, Count: 20_001, Op: op.Sum}
				require.NoError(t, reference.RunOnDevice(r.ctx, r.Comm, k, reference.Blocking, room))
			}
		})
	})
}

func TestManyCallsAndCommunicatorsAtOnce(t *testing.T) {
	each(t, paths, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			var requests comm.Requests
			all, counts := upload(t, r, series(r.Rank(), 40*1000)), make([]int32, 40)
			for i := range 40 {
				part := all.Slice(i*1000, (i+1)*1000)
				counts[i] = 1
				requests = append(requests, r.Start(r.ctx, comm.AllReduce(part, part, op.Max), comm.AllReduce(counts[i:i+1], counts[i:i+1], op.Sum)))
			}
			require.NoError(t, requests.WaitAll())
			requireSame(t, series(2, 40*1000), download(t, r, all))
			requireSame(t, slices.Repeat([]int32{3}, 40), counts)

			reversed, err := r.Split(r.ctx, 0, -r.Rank())
			require.NoError(t, err)
			some, err := r.Split(r.ctx, r.Rank()%2, 0)
			require.NoError(t, err)
			var sweeps sync.WaitGroup
			for _, c := range []*comm.Comm{r.Comm, reversed, some} {
				sweeps.Go(func() {
					sweep(t, rank{Comm: c, ctx: r.ctx, dev: r.dev}, []string{"allreduce", "gatherv", "sendrecv"}, 70_001)
				})
			}
			sweeps.Wait()
			require.NoError(t, some.Close()) // and the other ends with the device
		})
	})
}
