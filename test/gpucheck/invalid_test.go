//go:build linux

package gpucheck

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

func errorOf[T any](_ T, err error) error { return err }

// The host fallback must refuse what a GPU would.
func TestBadInputIsRefusedAndHarmsNothing(t *testing.T) {
	each(t, []setup{host.of(2), ipc.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			ctx, dev, data := r.ctx, r.dev, series(0, 8)
			buf, freed, zero := upload(t, r, data), alloc[int32](t, r, 8), gpu.Buffer[int32]{}
			prepared, part, stale := must(r.Prepare(comm.Broadcast(freed, 0))), freed.Slice(1, 2), freed.Pointer()
			second := must(gpu.Open(ctx, r.Comm))
			foreign, images := must(gpu.Alloc[int32](second, 8)), must(r.Images(ctx, 1))
			require.NoError(t, freed.Free())
			refused := func(advice string, err error) {
				t.Helper()
				require.ErrorIs(t, err, comm.ErrInvalid, advice)
				require.ErrorContains(t, err, advice)
				require.ErrorAs(t, err, new(*comm.Error))
			}

			refused("has been freed", r.Do(ctx, comm.AllReduce(buf, freed, op.Sum)))
			refused("has been freed", r.Do(ctx, comm.Recv(part, 0, 0)))
			refused("has been freed", prepared.Do(ctx))
			refused("has been freed", errorOf(r.Prepare(comm.Send(freed, 0, 0))))
			refused("has been freed", freed.Upload(ctx, data))
			refused("has been freed", freed.Free())
			assert.Zero(t, freed.Pointer())

			refused("not memory of the device", errorOf(gpu.Wrap[int32](dev, stale, 8, 0)))
			refused("host", errorOf(gpu.Wrap[int32](dev, element.Address(element.Bytes(data)), 8, 0)))
			refused("not memory of the device", errorOf(gpu.Wrap[int32](dev, 0, 8, 0)))
			refused("give fewer elements", errorOf(gpu.Wrap[int32](dev, buf.Pointer(), 1<<28, 0)))
			refused("not aligned", errorOf(gpu.Wrap[int32](dev, buf.Pointer()+1, 1, 0)))
			refused("give 0 or more", errorOf(gpu.Alloc[int32](dev, -1)))
			refused("give 0 or more", errorOf(gpu.Alloc[int32](dev, math.MaxInt)))
			refused("holds a pointer", errorOf(gpu.Alloc[*int](dev, 1)))
			refused("get one from Open", errorOf(gpu.Alloc[int32](nil, 1)))
			refused("get one from Open", new(gpu.Device).Close())
			require.ErrorIs(t, errorOf(gpu.Alloc[byte](dev, 1<<46)), gpu.ErrOutOfMemory)

			refused("Slice(3, 9) is out of range", r.Do(ctx, comm.Broadcast(buf.Slice(3, 9).Slice(0, 1), 0)))
			refused("Slice(-1, 2) is out of range", buf.Slice(-1, 2).Download(ctx, nil))
			refused("free the whole one", buf.Slice(0, 4).Free())
			refused("slice the longer one", buf.Upload(ctx, data[1:]))
			refused("the context is nil", buf.Upload(context.Context(nil), data))
			refused("overlap", gpu.Copy(ctx, buf.Slice(0, 4), buf.Slice(2, 6)))
			refused("overlap", r.Do(ctx, comm.AllReduce(buf.Slice(0, 4), buf.Slice(2, 6), op.Sum)))
			refused("overlap", r.Do(ctx, comm.Recv(buf, 0, 0), comm.Recv(buf.Slice(7, 8), 0, 1)))
			refused("the same length", r.Do(ctx, comm.AllReduce(buf.Slice(0, 4), buf.Slice(4, 7), op.Sum)))
			refused("different Devices", r.Do(ctx, comm.AllReduce(buf, foreign, op.Sum)))
			refused("zero value", r.Do(ctx, comm.Broadcast(zero, 0)))
			refused("by value", r.Do(ctx, comm.Broadcast(&buf, 0)))
			refused("layouts are for slices", r.Do(ctx, comm.Send(buf, 0, 0).From(layout.Of[int32]())))
			refused("are for slices", r.Do(ctx, comm.Scan(buf, buf, op.Sum).Cyclic(1, 0)))
			refused("on slices", r.Do(ctx, images.Merge(comm.Broadcast(buf, 0))))

			waiting, cancel := context.WithCancel(ctx)
			receive := r.Start(waiting, comm.Recv(foreign.Slice(0, 1), comm.AnyRank, 0))
			refused("in progress", foreign.Free())
			refused("in progress", second.Close())
			cancel()
			require.ErrorIs(t, receive.Wait(), context.Canceled)
			require.NoError(t, r.Do(ctx, comm.Barrier())) // had the other rank closed, the receive would have ended by itself
			require.NoError(t, second.Close())
			require.NoError(t, second.Close())
			refused("the Device is closed", r.Do(ctx, comm.Broadcast(foreign, 0)))
			refused("the Device is closed", errorOf(gpu.Alloc[int32](second, 1)))

			alias := must(gpu.Wrap[int32](dev, buf.Slice(4, 8).Pointer(), 4, 0))
			require.NoError(t, r.Do(ctx, comm.Reduce([]gpu.Buffer[int32]{alias, zero}[r.Rank()], alias, op.Sum, 0)))
			require.NoError(t, alias.Free())
			assert.Equal(t, [][]int32{{0, 1, 2, 3, 8, 10, 12, 14}, data}[r.Rank()], download(t, r, buf))
		})
	})
}

func TestRanksThatDisagree(t *testing.T) {
	each(t, []setup{host.of(2), staged.of(2), ipc.of(2), nccl.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			buf, own := alloc[int32](t, r, 16), r.Rank()
			cut := func(lengths ...int) []gpu.Buffer[int32] {
				return []gpu.Buffer[int32]{buf.Slice(0, lengths[0]), buf.Slice(4, 4+lengths[1])}
			}
			for _, c := range []struct {
				text string
				call comm.Call
			}{
				{"allreduce of 9 int32 with sum in device buffers", comm.AllReduce(buf.Slice(0, 8+own), buf.Slice(0, 8+own), op.Sum)},
				{"with prod in device buffers", comm.AllReduce(buf, buf, []op.Op{op.Sum, op.Prod}[own])},
				{"with sum on rank 1", []comm.Call{comm.AllReduce(buf, buf, op.Sum), comm.AllReduce(make([]int32, 16), make([]int32, 16), op.Sum)}[own]},
				{"rank 1 sends 3 elements to rank 0, which has a part of 2", comm.AllToAllV(cut(2, 2), []gpu.Buffer[int32]{buf.Slice(8, 10+own), buf.Slice(12, 14)})},
			} {
				fresh := must(r.Dup(r.ctx))
				require.NoError(t, fresh.Do(r.ctx, comm.Broadcast(buf, 0)))
				require.NoError(t, r.Do(r.ctx, comm.Barrier()))
				err := fresh.Do(r.ctx, c.call)
				if err == nil { // it may have done its part
					err = fresh.Do(r.ctx, comm.Barrier())
				}
				require.ErrorIs(t, err, comm.ErrMismatch)
				require.ErrorContains(t, err, c.text)
				require.NoError(t, fresh.Close())
			}
			sweep(t, r, []string{"allreduce"}, 100)
		})
	})
}

// Undetected, that rank alone would take the staged path, while its peers wait for it in a barrier.
func TestOneRankForcesAnAlgorithm(t *testing.T) {
	each(t, []setup{host.of(6), ipc.of(6)}, func(t *testing.T, s setup) {
		job{setup: s}.run(t, func(r rank) {
			for _, usual := range []algo.Algorithm{algo.Binomial, algo.Flat} { // for slices, with and without a core for each rank
				call, fresh := comm.Broadcast(alloc[int32](t, r, 12), 0), must(r.Dup(r.ctx))
				require.NoError(t, fresh.Do(r.ctx, call))
				require.NoError(t, r.Do(r.ctx, comm.Barrier()))
				if r.Rank() == 4 {
					call = call.Using(usual)
				}
				err := fresh.Do(r.ctx, call)
				if err == nil { // it may have done its part
					err = fresh.Do(r.ctx, comm.Barrier())
				}
				require.ErrorIs(t, err, comm.ErrMismatch)
				require.ErrorContains(t, err, "using "+usual.String())
				require.NoError(t, fresh.Close())
			}
		})
	})
}

func TestOutOfMemory(t *testing.T) {
	needsFake(t)
	t.Run("device", func(t *testing.T) {
		job{setup: ipc.of(2), env: onAll(fakegpu.Memory + "=1000000")}.run(t, func(r rank) {
			first := alloc[byte](t, r, 700_000)
			_, err := gpu.Alloc[byte](r.dev, 700_000)
			require.ErrorIs(t, err, gpu.ErrOutOfMemory)
			require.ErrorContains(t, err, "cannot allocate 700000 elements of uint8")
			require.NoError(t, first.Free())
			// This leaves no room for the chunks, so the message goes through the host.
			buf := upload(t, r, series(r.Rank(), 200_000))
			require.NoError(t, r.Do(r.ctx, []comm.Call{comm.Send(buf, 1, 0), comm.Recv(buf, 0, 0)}[r.Rank()]))
			requireSame(t, series(0, 200_000), download(t, r, buf))
		})
	})
	t.Run("pinned", func(t *testing.T) {
		job{setup: staged.of(2), env: onRankOne(fakegpu.Pinned + "=200000")}.run(t, func(r rank) {
			buf := alloc[[100_000]byte](t, r, 1) // an element is never cut, so it needs longer stages
			err := r.Do(r.ctx, comm.Broadcast(buf, 1))
			require.ErrorIs(t, err, []error{comm.ErrAborted, gpu.ErrOutOfMemory}[r.Rank()])
			require.ErrorContains(t, err, "cannot pin")
		})
	})
}
