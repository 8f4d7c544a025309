package comm_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/op"
)

// BenchmarkWays compares the ways of running one allreduce on two ranks in this process.
func BenchmarkWays(b *testing.B) {
	for _, way := range []string{"do", "start", "prepared", "average"} {
		for _, bytes := range []int{32, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%d", way, bytes), func(b *testing.B) {
				b.ReportAllocs()
				commtest.Run(b, 2, func(ctx context.Context, c *comm.Comm) error {
					dst, src := make([]float32, bytes/4), make([]float32, bytes/4)
					prepared, err := c.Prepare(comm.AllReduce(dst, src, op.Sum))
					for i := 0; i < b.N && err == nil; i++ {
						switch way {
						case "do":
							err = c.Do(ctx, comm.AllReduce(dst, src, op.Sum))
						case "start":
							err = c.Start(ctx, comm.AllReduce(dst, src, op.Sum)).Wait()
						case "prepared":
							err = prepared.Do(ctx)
						case "average":
							err = c.Do(ctx, comm.AllReduce(dst, src, op.Avg))
						}
					}
					return err
				})
			})
		}
	}
}
