//go:build linux

package gpucheck

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

// The fake aborts a process whose calls could deadlock, so most of these tests only have to give it the chance.

// chance is how long they let a mistake happen. They pass however short it turns out to be.
const chance = 50 * time.Millisecond

// withPath returns a communicator like c that has agreed on its path.
func withPath(t *testing.T, r rank, c *comm.Comm) *comm.Comm {
	fresh := must(c.Dup(r.ctx))
	require.NoError(t, fresh.Do(r.ctx, comm.Broadcast(alloc[byte](t, r, 0), 0)))
	return fresh
}

func TestWhatSynchronizesWaitsForNCCL(t *testing.T) {
	needsFake(t)
	job{setup: nccl.of(2)}.run(t, func(r rank) {
		onIPC, ending, other := must(r.Dup(r.ctx)), withPath(t, r, r.Comm), 1-r.Rank()
		second := must(gpu.Open(r.ctx, onIPC, gpu.WithPath(gpu.IPC)))
		buf, spare, wide := upload(t, r, series(r.Rank(), 10)), alloc[int32](t, r, 10), must(gpu.Alloc[float64](second, 10))
		out, in := alloc[int32](t, r, longCount), alloc[int32](t, r, longCount)
		begun, release := r.stallNCCL(t)
		request := r.Start(r.ctx, comm.AllReduce(buf, buf, op.Max))
		begun()

		var calls sync.WaitGroup
		for _, call := range []func() error{
			spare.Free,
			ending.Close,
			func() error { return errorOf(gpu.Alloc[int32](r.dev, 10)) },
			func() error { return r.Do(r.ctx, comm.Send(out, other, 0), comm.Recv(in, other, 0)) }, // it maps memory
			func() error { // it compiles a kernel
				return errors.Join(onIPC.Do(r.ctx, comm.AllReduce(wide, wide, op.Prod)), second.Close())
			},
		} {
			calls.Go(func() { assert.NoError(t, call()) })
		}
		time.AfterFunc(chance, release)
		calls.Wait()
		require.NoError(t, request.Wait())
		requireSame(t, series(1, 10), download(t, r, buf))
	})
}

func TestAFreeOutlastsTheDeathOfThePeerThatNCCLWaitsFor(t *testing.T) {
	needsFake(t)
	job{setup: nccl.of(2), dies: 1 + 1}.run(t, func(r rank) {
		buf, spare := alloc[int32](t, r, 10), alloc[int32](t, r, 10)
		begun, _ := r.stallNCCL(t)
		request := r.Start(r.ctx, comm.AllReduce(buf, buf, op.Sum))
		begun()
		killRankOne(r)
		require.NoError(t, spare.Free())
		requireBlamesRankOne(t, request.Wait(), comm.ErrPeerLost)
	})
}

func TestCommunicatorsTakeTurnsInNCCL(t *testing.T) {
	needsFake(t)
	job{setup: nccl.of(2)}.run(t, func(r rank) {
		apart := must(r.Dup(r.ctx))
		second := must(gpu.Open(r.ctx, apart))
		defer func() { assert.NoError(t, second.Close()) }()
		comms := []*comm.Comm{r.Comm, withPath(t, r, r.Comm), apart, must(r.Dup(r.ctx))} // the last has yet to join
		bufs := make([]gpu.Buffer[int32], len(comms))
		for i := range bufs {
			bufs[i] = upload(t, rank{ctx: r.ctx, dev: []*gpu.Device{r.dev, r.dev, second, r.dev}[i]}, series(10*i+r.Rank(), 10))
		}
		begun, release := r.stallNCCL(t)
		var requests comm.Requests
		for _, i := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}}[r.Rank()] {
			requests = append(requests, comms[i].Start(r.ctx, comm.AllReduce(bufs[i], bufs[i], op.Max)))
		}
		begun()
		time.AfterFunc(chance, release)
		require.NoError(t, requests.WaitAll())
		for i, buf := range bufs {
			requireSame(t, series(10*i+1, 10), download(t, r, buf))
		}
	})
}

// Rank 1 waits for the second collective before it starts the first.
func TestACollectiveThatLacksARankHoldsUpNothing(t *testing.T) {
	job{setup: nccl.of(2)}.run(t, func(r rank) {
		other, a, b := withPath(t, r, r.Comm), upload(t, r, series(r.Rank(), 10)), upload(t, r, series(r.Rank(), 10))
		var first comm.Requests
		start := func() { first = append(first, r.Start(r.ctx, comm.AllReduce(a, a, op.Max))) }
		if r.Rank() == 0 {
			start()
		}
		require.NoError(t, other.Do(r.ctx, comm.AllReduce(b, b, op.Min)))
		requireSame(t, series(0, 10), download(t, r, b))
		require.NoError(t, b.Free())
		require.NoError(t, other.Do(r.ctx, comm.Barrier()))
		if r.Rank() == 1 {
			start()
		}
		require.NoError(t, first.WaitAll())
		requireSame(t, series(1, 10), download(t, r, a))
	})
}

// Rank 0's end of the NCCL communicator waits for rank 1's, which comes only after another collective.
func TestAnEarlyCloseHoldsUpNoOtherCommunicator(t *testing.T) {
	needsFake(t)
	t.Parallel()
	job{setup: neighbours, env: onAll(twoDevices)}.run(t, func(r rank) {
		ending, buf := withPath(t, r, r.Comm), upload(t, r, series(r.Rank(), 10))
		require.NoError(t, r.Do(r.ctx, comm.Barrier()))
		if r.Rank() == 0 {
			require.NoError(t, ending.Close())
			time.Sleep(chance)
		}
		require.NoError(t, r.Do(r.ctx, comm.AllReduce(buf, buf, op.Max)))
		requireSame(t, series(1, 10), download(t, r, buf))
		require.NoError(t, ending.Close())
	})
}

// Each pair of ranks has a communicator, so their turns could form a cycle.
func TestOverlappingCommunicatorsAndFreesAllAtOnce(t *testing.T) {
	each(t, []setup{nccl, nccl.inOneProcess()}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			comms := []*comm.Comm{r.Comm}
			for left := range r.Size() {
				color := 0
				if r.Rank() == left {
					color = 1
				}
				comms = append(comms, must(r.Split(r.ctx, color, -r.Rank())))
			}
			var loops sync.WaitGroup
			for _, c := range comms {
				loops.Go(func() {
					for i := range pick(10, 200) {
						buf := upload(t, r, slices.Repeat([]int32{int32(i + 2*c.Rank())}, 10))
						if assert.NoError(t, c.Do(r.ctx, comm.AllReduce(buf, buf, []op.Op{op.Max, op.Avg}[i%2]))) {
							assert.EqualValues(t, i+(c.Size()-1)*(2-i%2), download(t, r, buf)[9])
						}
						assert.NoError(t, buf.Free())
					}
				})
			}
			loops.Wait()
		})
	})
}
