//go:build linux

package main

import (
	"bufio"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport/tcp"
)

const manyRanks = 128

// runLarge returns the most memory and sockets that any rank of a large job had.
func (l launcher) runLarge(t testing.TB, size int, transport string) (kib, sockets int) {
	var stderr strings.Builder // on a busy host, it has warnings of stalls
	cmd := exec.CommandContext(t.Context(), l.tutti, "run", "-n", strconv.Itoa(size), "--transport", transport, l.rank, "footprint")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, &stderr)
	ranks := 0
	for line := range strings.Lines(string(out)) {
		var k, s int
		_, err := fmt.Sscan(line, &k, &s)
		require.NoError(t, err, line)
		kib, sockets, ranks = max(kib, k), max(sockets, s), ranks+1
	}
	require.Equal(t, size, ranks)
	return kib, sockets
}

// The ranks of a large job are small, and have few links.
func (l launcher) testManyRanks(t *testing.T) {
	ranks := long.Pick(32, manyRanks)
	const fixed = 4 // the session, and the listeners for shm, tcp and recovery
	kib, sockets := l.runLarge(t, ranks, "auto")
	assert.Less(t, kib, 40<<10)
	assert.LessOrEqual(t, sockets, fixed+2*bits.Len(uint(ranks-1)))
}

// BenchmarkCrowd times a whole job, from the launcher's start to its end.
func BenchmarkCrowd(b *testing.B) {
	l := build(b, "job")
	for _, transport := range []string{"auto", "tcp", "mux"} {
		b.Run(transport, func(b *testing.B) {
			var kib, sockets int
			for b.Loop() {
				kib, sockets = l.runLarge(b, manyRanks, transport)
			}
			b.ReportMetric(float64(kib)/1024, "peak-MiB")
			b.ReportMetric(float64(sockets), "sockets")
		})
	}
}

// BenchmarkBootstrap has a fresh tutti bootstrap serve one job, whose ranks are goroutines of this process.
func BenchmarkBootstrap(b *testing.B) {
	l := build(b, "rank")
	for _, ranks := range []int{1, 100, 1000} {
		b.Run(strconv.Itoa(ranks), func(b *testing.B) {
			sums := map[string]float64{}
			for b.Loop() {
				l.serveOneJob(b, ranks, sums)
			}
			for unit, sum := range sums {
				b.ReportMetric(sum/float64(b.N), unit)
			}
		})
	}
}

func (l launcher) serveOneJob(b *testing.B, ranks int, sums map[string]float64) {
	service := exec.CommandContext(b.Context(), l.tutti, "bootstrap")
	service.Env = append(os.Environ(), "TUTTI_SECRET=benchmark")
	out, err := service.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, service.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(b, err)
	id, err := bootstrap.RequestID(b.Context(), bootstrap.Request{Addr: strings.TrimSpace(strings.TrimPrefix(line, "TUTTI_SERVICE=")), Secret: "benchmark"})
	require.NoError(b, err)

	comms := make([]*comm.Comm, ranks)
	allRanks := func(unit string, do func(rank int) error) {
		var group errgroup.Group
		start := time.Now()
		for rank := range comms {
			group.Go(func() error { return do(rank) })
		}
		require.NoError(b, group.Wait())
		sums[unit] += time.Since(start).Seconds() * 1000
	}
	allRanks("join-ms", func(rank int) (err error) {
		comms[rank], err = comm.Join(b.Context(), id, rank, ranks, comm.WithTransports(tcp.New()))
		return err
	})
	allRanks("close-ms", func(rank int) error { return comms[rank].Close() })

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.Process.Pid))
	require.NoError(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	require.NoError(b, err)
	require.NoError(b, service.Process.Signal(syscall.SIGTERM))
	require.NoError(b, service.Wait())
	sums["service-MiB"] += kib / 1024
	sums["service-cpu-ms"] += (service.ProcessState.UserTime() + service.ProcessState.SystemTime()).Seconds() * 1000
}
