package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// newSlowCluster's hosts know that they share the machine's cores, so their ranks do not spin against each other.
func newSlowCluster(b *testing.B, size int) *cluster {
	c := newContainers(b, size)
	c.throttle("100mbit")
	return c
}

// compare alternates two ways of running the probe, and reports the milliseconds that an allreduce takes in each.
func compare(b *testing.B, c *cluster, where placement, oldName, oldLine, newName, newLine string) {
	var oldTime, newTime float64
	for b.Loop() {
		oldTime += c.startByHand(where, "%s %s", viaNode1, oldLine).succeeds()[0].Seconds
		newTime += c.startByHand(where, "%s %s", viaNode1, newLine).succeeds()[0].Seconds
	}
	b.ReportMetric(0, "ns/op") // it would include starting the jobs
	b.ReportMetric(1e3*oldTime/float64(b.N), oldName+"-ms")
	b.ReportMetric(1e3*newTime/float64(b.N), newName+"-ms")
	b.ReportMetric(oldTime/newTime, "speedup")
}

func BenchmarkCompression(b *testing.B) {
	for _, hosts := range []int{2, 4} {
		for _, data := range []string{"sparse", "random", "noise"} {
			b.Run(fmt.Sprintf("hosts=%d/data=%s", hosts, data), func(b *testing.B) {
				line := fmt.Sprintf("probe -bytes %d -rounds 2 -data %s", bulkBytes, data)
				compare(b, newSlowCluster(b, hosts), interleaved(hosts, 1), "plain", line, "compressed", "TUTTI_COMPRESS=1 "+line)
			})
		}
	}
}

func BenchmarkTwoLevels(b *testing.B) {
	for _, layout := range []struct {
		name  string
		where placement
	}{{"block", blocks(4, 4, 4, 4)}, {"interleaved", interleaved(4, 4)}} {
		for _, size := range []struct {
			bytes, rounds int
			flat          string
		}{{8, 500, "doubling"}, {4 << 10, 200, "doubling"}, {256 << 10, 20, "ring"}, {bulkBytes, 1, "ring"}} {
			b.Run(fmt.Sprintf("placement=%s/bytes=%d/flat=%s", layout.name, size.bytes, size.flat), func(b *testing.B) {
				line := fmt.Sprintf("probe -bytes %d -rounds %d", size.bytes, size.rounds)
				compare(b, newSlowCluster(b, 4), layout.where, "flat", line+" -algo "+size.flat, "auto", line)
			})
		}
	}
}

func BenchmarkBFloat16Wire(b *testing.B) {
	for _, where := range []placement{interleaved(2, 1), interleaved(4, 1), interleaved(2, 2)} {
		b.Run(fmt.Sprintf("hosts=%d/ranks=%d", slices.Max(where), len(where)), func(b *testing.B) {
			c, line := newContainers(b, slices.Max(where)), fmt.Sprintf("probe -bytes %d -rounds 5", bulkBytes)
			c.throttle("1gbit")
			compare(b, c, where, "float32", line, "bfloat16", line+" -bfloat16")
		})
	}
}

// BenchmarkDelay also gives the cost of TLS, whose speed-up is below 1.
func BenchmarkDelay(b *testing.B) {
	for _, delay := range []time.Duration{0, time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond} {
		for _, size := range []struct{ bytes, rounds int }{{8, 40}, {mebibyte, 40}, {64 * mebibyte, 16}} {
			b.Run(fmt.Sprintf("delay=%v/bytes=%d", delay, size.bytes), func(b *testing.B) {
				c, line := newContainers(b, 2), fmt.Sprintf("probe -bytes %d -rounds %d", size.bytes, size.rounds)
				if delay > 0 {
					c.delay(delay)
				}
				compare(b, c, interleaved(2, 1), "plain", "TUTTI_TLS=0 "+line, "tls", line)
			})
		}
	}
}

// BenchmarkShortDuringLong gives the round trip of a byte while an allreduce fills the line, and the time of that allreduce alone.
func BenchmarkShortDuringLong(b *testing.B) {
	for _, link := range []string{"100mbit", "1gbit", "1ms", "10ms"} {
		b.Run("link="+link, func(b *testing.B) {
			c, line := newContainers(b, 2), fmt.Sprintf("probe -bytes %d -rounds 3", 64*mebibyte)
			if delay, err := time.ParseDuration(link); err == nil {
				c.delay(delay)
			} else {
				c.throttle(link)
			}
			compare(b, c, interleaved(2, 1), "long", line, "short", line+" -pings")
		})
	}
}
