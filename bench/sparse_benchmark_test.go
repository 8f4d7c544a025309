package bench_test

import (
	"context"
	"testing"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

// BenchmarkSparse compares the default protocol with the dense way, on 256 ranks in this process that each send
// 8 bytes to 6 others. Run it with -benchtime 1x.
func BenchmarkSparse(b *testing.B) {
	cfg := bench.DefaultConfig(bench.Sparse)
	cfg.MaxBytes, cfg.Iterations, cfg.Warmups, cfg.Protocols = 8, 10, 2, []string{"dense", "auto"}
	commtest.Run(b, 256, func(ctx context.Context, c *comm.Comm) error {
		_, err := bench.RunSparse(ctx, c, cfg, func(row bench.SparseRow) {
			if c.Rank() == 0 {
				b.ReportMetric(row.Microseconds/1000, row.Protocol+"-ms")
				b.ReportMetric(*row.SpeedUp, "speed-up")
			}
		})
		return err
	})
	b.ReportMetric(0, "ns/op")
}
