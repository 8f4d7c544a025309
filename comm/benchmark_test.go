package comm_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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

// BenchmarkProfiling reports what each way of observing adds to a call. The ways take turns, and each counts at its best,
// since the cost is far below the noise of a shared machine.
func BenchmarkProfiling(b *testing.B) {
	const batch = 2000
	ways := []struct {
		name   string
		option comm.Option
	}{
		{"off", comm.Option{}}, {"observer", comm.WithObserver(func(comm.Event) {})}, {"profile", comm.WithProfile(filepath.Join(b.TempDir(), "job.json"))},
	}
	dst, src := make([]float32, 8), make([]float32, 8)
	for name, call := range map[string]func(context.Context, *comm.Comm) error{
		"allreduce": func(ctx context.Context, c *comm.Comm) error { return c.Do(ctx, comm.AllReduce(dst, src, op.Sum)) },
		"sendrecv": func(ctx context.Context, c *comm.Comm) error {
			return c.Do(ctx, comm.Send(src, 0, 0), comm.Recv(dst, 0, 0))
		},
		"average": func(ctx context.Context, c *comm.Comm) error { return c.Do(ctx, comm.AllReduce(dst, src, op.Avg)) },
		"start": func(ctx context.Context, c *comm.Comm) error {
			return c.Start(ctx, comm.AllReduce(dst, src, op.Sum)).Wait()
		},
	} {
		b.Run(name, func(b *testing.B) {
			comms, best := make([]*comm.Comm, len(ways)), slices.Repeat([]time.Duration{time.Hour}, len(ways))
			for i, way := range ways {
				world, err := comm.Local(b.Context(), 1, way.option)
				require.NoError(b, err)
				comms[i] = world[0]
				b.Cleanup(func() { require.NoError(b, world[0].Close()) })
				defer world[0].Region("timed")()
			}
			for b.Loop() {
				for i, c := range comms {
					began := time.Now()
					for range batch {
						if err := call(b.Context(), c); err != nil {
							b.Fatal(err)
						}
					}
					best[i] = min(best[i], time.Since(began))
				}
			}
			b.ReportMetric(float64(best[0])/batch, "ns/op")
			for i := 1; i < len(ways); i++ {
				b.ReportMetric(float64(best[i]-best[0])/batch, "ns-more-with-"+ways[i].name)
			}
		})
	}
}
