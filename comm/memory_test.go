package comm_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
)

// assertNoAllocation repeats each on every rank, and counts the allocations of all.
// It judges by the median, because the monitors allocate four times a second, which adds up on a slow machine.
func assertNoAllocation(ctx context.Context, t *testing.T, c *comm.Comm, each func()) {
	const warmUps, samples = 30, 50
	for range warmUps {
		each()
	}
	var counts [samples]float64
	for i := range counts {
		if c.Rank() == 0 {
			counts[i] = testing.AllocsPerRun(1, each) // which calls it twice
		} else {
			each()
			each()
		}
	}
	slices.Sort(counts[:])
	assert.Zero(t, counts[samples/2])
	assert.NoError(t, c.Do(ctx, comm.Barrier())) // a rank that went on to close would allocate while rank 0 still counts
}

func TestARepeatedCallAllocatesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("many repeats")
	}
	const ranks = 3
	for _, links := range transports() {
		for _, n := range []int{8, long.Pick(66_000, 100_000)} { // eager, and rendezvous
			t.Run(fmt.Sprint(links.Name(), " ", n), func(t *testing.T) {
				if n > 8 && links.Name() != "inproc" {
					long.Only(t)
				}
				commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) (err error) {
					a, b := make([]float32, ranks*n), make([]float32, ranks*n)
					endless := context.WithoutCancel(ctx) // a started call that lasts allocates to watch its context
					do := func(calls ...comm.Call) {
						if err == nil {
							err = c.Do(ctx, calls...)
						}
					}
					each := func() {
						do(comm.AllReduce(a, b, op.Sum))
						do(comm.AllReduce(a, a, op.Avg))
						do(comm.Reduce(a, b, op.Max, 1))
						do(comm.Broadcast(a, 2))
						do(comm.AllGather(a, b[:n]))
						do(comm.ReduceScatter(a[:n], b, op.Sum))
						do(comm.AllToAll(a, a))
						do(comm.Send(a, (c.Rank()+1)%ranks, 0), comm.Recv(b, (c.Rank()+ranks-1)%ranks, 0))
						do(comm.Barrier())
						do(comm.AllReduce(a[:4], b[:4], op.Sum), comm.AllReduce(a[4:8], b[4:8], op.Sum))
						received, sent := c.Start(endless, comm.Recv(b, (c.Rank()+ranks-1)%ranks, 0)), c.Start(endless, comm.Send(a, (c.Rank()+1)%ranks, 0))
						err = cmp.Or(err, received.Wait(), sent.Wait())
					}
					assertNoAllocation(ctx, t, c, each)
					return err
				}, comm.WithTransports(links))
			})
		}
	}
}

func TestBuffersAreNotKeptAfterACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		var buffers []weak.Pointer[int]
		errs := onAll(ctx, comms, func(int) comm.Call {
			buf := make([]int, longCount)
			buffers = append(buffers, weak.Make(&buf[0]))
			return comm.AllReduce(buf, buf, op.Sum)
		})
		require.Equal(t, make([]error, 2), errs)
		synctest.Wait() // a running goroutine may have stale pointers on its stack
		runtime.GC()
		for _, buf := range buffers {
			assert.Nil(t, buf.Value())
		}
	})
}
