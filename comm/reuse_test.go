package comm_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
)

func TestRepeatedGathersScansPartsAndLayoutsAllocateNothing(t *testing.T) {
	const ranks = 3
	for _, n := range []int{8, 20_000} {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) (err error) {
			a, b := make([]float32, ranks*n), make([]float32, ranks*n)
			parts := func(buf []float32) [][]float32 { return [][]float32{buf[:n], buf[n:][:n], buf[2*n:]} }
			column := layout.Vector(n, 1, ranks, layout.Of[float32]())
			var prepared []*comm.Prepared
			for _, calls := range [][]comm.Call{
				{comm.GatherV(parts(a), b[:n], 1)}, {comm.ScatterV(a[:n], parts(b), 1)}, {comm.AllGatherV(parts(a), b[:n])},
				{comm.AllToAllV(parts(a), parts(a))}, {comm.ReduceScatterV(a[:n], parts(b), op.Avg)},
				{comm.AllReduce(a, b, op.Sum).From(column).Into(column).Sync(comm.AllSync, comm.AllSync)},
				{comm.AllGatherV([][]float32{a, a[1:], a[2:]}, b[:n]).Into(column)},
				{comm.Send(a, (c.Rank()+1)%ranks, 0).From(column), comm.Recv(a[1:], (c.Rank()+ranks-1)%ranks, 0).Into(column)},
			} {
				p, err := c.Prepare(calls...)
				if err != nil {
					return err
				}
				prepared = append(prepared, p)
			}
			do := func(call comm.Call) {
				if err == nil {
					err = c.Do(ctx, call)
				}
			}
			each := func() {
				do(comm.Gather(a, b[:n], 1))
				do(comm.Scatter(a[:n], b, 2))
				do(comm.Scan(a, b, op.Sum))
				do(comm.ExScan(a, a, op.Max))
				for i := 0; i < len(prepared) && err == nil; i++ {
					err = prepared[i].Do(ctx)
				}
			}
			assertNoAllocation(ctx, t, c, each)
			return err
		})
	}
}

func TestComposedCallsKeepNoBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		p := placeImages(ctx, t, comms, 1, 1)
		for name, call := range map[string]func(buf []int, rank int) comm.Call{
			"parts":  func(buf []int, _ int) comm.Call { return comm.AllGatherV([][]int{buf[:1], buf[1:2]}, buf[2:3]) },
			"layout": func(buf []int, _ int) comm.Call { return comm.Broadcast(buf, 0).Into(intsAt(3)) },
			"inbox":  func(buf []int, _ int) comm.Call { return (&comm.Inbox[int]{Data: buf}).AllGather([]int{1}) },
			"cyclic": func(buf []int, _ int) comm.Call { return comm.Scan(buf, buf, op.Sum).Cyclic(1, 0) },
			"images": func(buf []int, rank int) comm.Call { return p.images[rank].Merge(comm.AllGather(buf, buf[:50])) },
		} {
			var buffers []weak.Pointer[int]
			runTogether(ctx, t, comms, func(rank int) comm.Call {
				buf := make([]int, 100)
				buffers = append(buffers, weak.Make(&buf[0]))
				return call(buf, rank)
			})
			synctest.Wait() // a running goroutine may have stale pointers on its stack
			runtime.GC()
			for _, buf := range buffers {
				assert.Nil(t, buf.Value(), name)
			}
		}
	})
}
