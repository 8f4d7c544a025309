//go:build linux

package gpucheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

// BenchmarkAllReduce times a sum of float32 by IPC, by staging, and a plain copy on the device, in turns within one job.
func BenchmarkAllReduce(b *testing.B) {
	if !*hardware || !isRank() && strings.Contains(machine().Name, "fake") {
		b.Skip("no timing comes from the fake")
	}
	for _, ranks := range []int{2, 4} {
		b.Run(fmt.Sprint(ranks, "-ranks"), func(b *testing.B) {
			o := job{setup: ipc.of(ranks), fullSize: true}.run(b, func(r rank) {
				info := r.dev.Info()
				fmt.Printf("\n%s%d ranks on %d of %s, medians of %d in µs\n", rowMark, r.Size(), min(r.Size(), info.Devices), info.Name, rounds)
				fmt.Printf("%s%10s %12s %12s %12s %14s %12s\n", rowMark, "bytes", "copy", "ipc", "staged", "staged / ipc", "ipc / copy")
				for _, m := range compareWays(b, r, 4<<10, 1<<20, 16<<20, 64<<20) {
					fmt.Printf("%s%10d %12.1f %12.1f %12.1f %14.2f %12.2f\n", rowMark, m.bytes, m.copy, m.ipc, m.staged, m.staged/m.ipc, m.ipc/m.copy)
				}
			})
			if !isRank() {
				for line := range strings.Lines(o.output[0]) {
					if row, ok := strings.CutPrefix(line, rowMark); ok {
						fmt.Print(row)
					}
				}
			}
			b.ReportMetric(0, "ns/op") // the table has the times
		})
	}
}

// This runs the benchmark, which checks its own results, so that it is known to work before there is a GPU.
func TestTheBenchmarkRuns(t *testing.T) {
	job{setup: ipc.of(2)}.run(t, func(r rank) { assert.Len(t, compareWays(t, r, 4<<10, 256<<10), 2) })
}

const (
	rowMark = "row:"
	rounds  = 9
)

// A measurement is in microseconds, on the slowest rank.
type measurement struct {
	bytes             int
	copy, ipc, staged float64
}

func compareWays(b testing.TB, r rank, sizes ...int) (all []measurement) {
	staging := r
	staging.Comm = must(r.Dup(r.ctx))
	staging.dev = must(gpu.Open(r.ctx, staging.Comm, gpu.WithPath(gpu.Staged)))
	defer func() { assert.NoError(b, staging.dev.Close()) }()
	ones := slices.Repeat([]float32{1}, slices.Max(sizes)/4)
	src, dst := upload(b, r, ones), alloc[float32](b, r, len(ones))
	stagedSrc, stagedDst := upload(b, staging, ones), alloc[float32](b, staging, len(ones))

	for _, bytes := range sizes {
		n := bytes / 4
		ways := []func() error{
			func() error {
				if r.Rank() != 0 {
					return nil // it would take turns with rank 0 on a shared GPU
				}
				return gpu.Copy(r.ctx, dst.Slice(0, n), src.Slice(0, n))
			},
			func() error { return r.Do(r.ctx, comm.AllReduce(dst.Slice(0, n), src.Slice(0, n), op.Sum)) },
			func() error {
				return staging.Do(r.ctx, comm.AllReduce(stagedDst.Slice(0, n), stagedSrc.Slice(0, n), op.Sum))
			},
		}
		times := make([][]float64, len(ways))
		for round := range 2 + rounds {
			for i, way := range ways {
				require.NoError(b, r.Do(r.ctx, comm.Barrier()))
				start := time.Now()
				require.NoError(b, way())
				if slowest := must(comm.AllReduceOne(r.ctx, r.Comm, time.Since(start).Seconds()*1e6, op.Max)); round >= 2 {
					times[i] = append(times[i], slowest)
				}
			}
		}
		want := slices.Repeat([]float32{float32(r.Size())}, n)
		requireSame(b, want, download(b, r, dst.Slice(0, n)))
		requireSame(b, want, download(b, staging, stagedDst.Slice(0, n)))
		median := func(way int) float64 { return slices.Sorted(slices.Values(times[way]))[rounds/2] }
		all = append(all, measurement{bytes, median(0), median(1), median(2)})
	}
	return all
}
