package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/sched"
)

// onHosts returns the worlds of a job in virtual time. Each rank has its own idea of a round trip, and so its own window.
func onHosts(t *testing.T, hosts []int32, roundTrips ...time.Duration) (worlds []*Comm) {
	engines, places := make([]*Engine, len(hosts)), make([]Place, len(hosts))
	for rank, host := range hosts {
		places[rank].Host = host
	}
	for rank := range engines {
		engines[rank] = New(Config{Rank: rank, Size: len(hosts), Places: places, OneProcess: true, Network: wiring{engines, rank}, Log: zap.NewNop()})
		worlds = append(worlds, engines[rank].World())
		t.Cleanup(func() { engines[rank].World().Close() })
		for other := range rank {
			near, far := heaplink.Pair(len(hosts))
			engines[rank].Attach(other, &linkio.Remote{Link: near, RoundTrip: roundTrips[rank%len(roundTrips)]})
			engines[other].Attach(rank, &linkio.Remote{Link: far, RoundTrip: roundTrips[other%len(roundTrips)]})
		}
	}
	return worlds
}

func TestRanksWithDifferentWindowsGetTheRightResults(t *testing.T) {
	const block = 1<<16 + 3
	for _, hosts := range [][]int32{{0, 1, 2}, {0, 0, 2, 2, 4}} {
		for _, collective := range []sched.Collective{sched.AllReduce, sched.Broadcast, sched.AllGather, sched.ReduceScatter, sched.AllToAll} {
			synctest.Test(t, func(t *testing.T) {
				worlds, size := onHosts(t, hosts, time.Second, 0, 3*time.Millisecond), len(hosts)
				in, out := collective.Blocks(size)
				count := block * 8 / max(in, out, 2)
				// Element i of a rank's input is i + rank.
				want := map[sched.Collective]func(rank, i int) int{
					sched.AllReduce:     func(_, i int) int { return i + (size-1)/2 },
					sched.Broadcast:     func(_, i int) int { return i },
					sched.AllGather:     func(_, i int) int { return i%count + i/count },
					sched.ReduceScatter: func(rank, i int) int { return rank*count + i + (size-1)/2 },
					sched.AllToAll:      func(rank, i int) int { return rank*count + i%count + i/count },
				}[collective]
				var handles []Handle
				var results [][]int64
				for rank, c := range worlds {
					src, dst := make([]int64, in*count), make([]int64, out*count)
					for i := range src {
						src[i] = int64(i + rank)
					}
					what := call.Call{Collective: collective, Elem: element.Of[int64](), Src: element.Bytes(src), Dst: element.Bytes(dst)}
					switch {
					case collective.Reduces():
						what.Op = kernel.Avg // which gives each fragment working memory
					case collective == sched.Broadcast:
						what.Src, what.Algorithm = nil, sched.Algorithm(algo.Circulant.Segment(256)) // more fragments than can be told apart
						for i := range dst {
							dst[i] = int64(i + rank)
						}
					}
					handles, results = append(handles, start(t, c, what)), append(results, dst)
				}
				for rank, h := range handles {
					require.Nil(t, h.Wait())
					for i, got := range results[rank] {
						if got != int64(want(rank, i)) {
							require.Failf(t, "wrong result", "%s on %v: rank %d has %d at %d", collective, hosts, rank, got, i)
						}
					}
				}
			})
		}
	}
}

func TestFragmentsAreUnderWayTogetherOnlyBetweenHosts(t *testing.T) {
	for want, hosts := range map[int][]int32{1: {0, 0}, 5: {0, 1}, plan.MaxWindow: {0, 1}} {
		synctest.Test(t, func(t *testing.T) {
			worlds := onHosts(t, hosts, map[int]time.Duration{1: time.Second, 5: 8 * time.Millisecond, plan.MaxWindow: time.Second}[want])
			root := call.Call{Collective: sched.Reduce, Op: kernel.Sum, Elem: element.Byte, Algorithm: sched.Algorithm(algo.Binomial), Src: make([]byte, 40<<20)}
			root.Dst = slices.Clone(root.Src)
			h := start(t, worlds[0], root)
			worlds[0].engine.driver.Locked(func() { assert.Equal(t, want, h.request.tasks[0].window.running) })
			require.Nil(t, do(t, worlds[1], root))
			require.Nil(t, h.Wait())
		})
	}
}
