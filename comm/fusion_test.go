package comm_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// A chokingLink now and then takes only the start of a write.
type chokingLink struct {
	transport.Link
	random *rand.Rand
}

func (l chokingLink) Write(head, body []byte) (int, error) {
	if all := slices.Concat(head, body); l.random.IntN(4) == 0 {
		return l.Link.Write(nil, all[:l.random.IntN(len(all)+1)])
	}
	return l.Link.Write(head, body)
}

// likeCalls returns a rank's calls, in runs of one kind, and the buffers of their results.
func likeCalls(seed uint64, rank, ranks int) (calls []comm.Call, results [][]float32) {
	shape, data := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+rank)))
	for range 3 {
		kind, root, longest := shape.IntN(7), shape.IntN(ranks), []int{1, 9, 300, 1500}[shape.IntN(4)]
		for range 1 + shape.IntN(12) {
			n := shape.IntN(longest + 1)
			src, dst := make([]float32, n*ranks), make([]float32, n*ranks)
			for i := range src {
				src[i], dst[i] = data.Float32(), data.Float32()
			}
			calls = append(calls, [...]comm.Call{
				comm.AllReduce(dst[:n], src[:n], op.Sum), comm.AllReduce(dst, dst, op.Sum), comm.Broadcast(dst, root), comm.AllGather(dst, src[:n]),
				comm.ReduceScatter(dst[:n], src, op.Sum), comm.AllToAll(dst, dst), comm.Scan(dst, src, op.Sum),
			}[kind])
			results = append(results, dst)
		}
	}
	return calls, results
}

func TestFusedCallsGiveTheSameBitsHoweverTheRanksGroupThem(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 5} {
		runInVirtualTime(t, fmt.Sprint(ranks), func(t *testing.T) {
			var links atomic.Uint64
			_, comms := local(t, ranks, comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link {
				return chokingLink{l, rand.New(rand.NewPCG(links.Add(1), 0))}
			})))
			run := func(seed uint64, longestGroup int) [][][]float32 {
				results := make([][][]float32, ranks)
				require.Equal(t, make([]error, ranks), onEachRank(comms, func(c *comm.Comm) (err error) {
					var calls []comm.Call
					calls, results[c.Rank()] = likeCalls(seed, c.Rank(), ranks)
					random := rand.New(rand.NewPCG(seed, uint64(100+c.Rank())))
					for group := range slices.Chunk(calls, 1+random.IntN(longestGroup)) {
						if err == nil && random.IntN(3) == 0 {
							err = c.Start(t.Context(), group...).Wait()
						} else if err == nil {
							err = c.Do(t.Context(), group...)
						}
					}
					return err
				}))
				return results
			}
			for seed := range uint64(long.Pick(25, 200)) {
				require.Equal(t, run(seed, 1), run(seed, 60), "seed %d", seed)
			}
		})
	}
}

func TestSmallCollectivesOfAGroupShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := new(counter)
		ctx, comms := local(t, 2, comm.WithTransports(counter.network(t)))
		requireUsable(ctx, t, comms)
		synctest.Wait()
		counter.frames.Store(0)
		data := [2][]int{slices.Repeat([]int{1}, 64), slices.Repeat([]int{2}, 64)}
		require.Equal(t, make([]error, 2), onEachRank(comms, func(c *comm.Comm) error {
			var calls []comm.Call
			for one := range slices.Chunk(data[c.Rank()], 1) {
				calls = append(calls, comm.AllReduce(one, one, op.Sum))
			}
			return c.Do(ctx, calls...)
		}))
		assert.EqualValues(t, 2, counter.frames.Load())
		assert.Equal(t, slices.Repeat([]int{3}, 128), slices.Concat(data[0], data[1]))
	})
}

func TestOneLongCallDoesNotMultiplyTheWorkingMemoryOfARun(t *testing.T) {
	ctx, comms := local(t, 2)
	requireUsable(ctx, t, comms)
	before := allocatedInPiecesOf(1 << 20)
	requireEachRank(t, comms, func(c *comm.Comm) error {
		var calls []comm.Call
		for _, n := range append([]int{32_400}, slices.Repeat([]int{12}, 800)...) {
			data := make([]float32, n)
			calls = append(calls, comm.AllReduce(data, data, op.Sum))
		}
		return c.Do(ctx, calls...)
	})
	assert.Less(t, allocatedInPiecesOf(1<<20)-before, uint64(8<<20))
}

func TestAMismatchIsFoundInFusedAndStartedCalls(t *testing.T) {
	for seed := range uint64(long.Pick(20, 150)) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			ranks, n := 2+random.IntN(3), 1+random.IntN(6)
			odd, at, how, start := random.IntN(ranks), random.IntN(n), random.IntN(3), random.IntN(2) == 0
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			comms, err := comm.Local(ctx, ranks)
			require.NoError(t, err)
			defer onEachRank(comms, (*comm.Comm).Close)
			requireUsable(ctx, t, comms)
			for _, err := range onEachRank(comms, func(c *comm.Comm) error {
				var calls []comm.Call
				for i := range n {
					b, longer := make([]int, 2), make([]int, 3)
					call := comm.AllReduce(b, b, op.Sum)
					if c.Rank() == odd && i == at {
						call = []comm.Call{comm.AllReduce(b, b, op.Max), comm.AllReduce(longer, longer, op.Sum), comm.Barrier()}[how]
					}
					calls = append(calls, call)
				}
				if start {
					return c.Start(ctx, calls...).Wait()
				}
				return c.Do(ctx, calls...)
			}) {
				require.ErrorIs(t, err, comm.ErrMismatch, "seed %d", seed)
			}
		})
	}
}
