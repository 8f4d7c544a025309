package main

import (
	"context"
	"flag"
	"hash/crc32"
	"log"
	"math"
	"time"
	"unsafe"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

var (
	bulkBytes = flag.Int("bytes", 0, "allreduce this many bytes, instead of greeting every rank")
	data      = flag.String("data", "random", "random float32, sparse float32 (90% zeros), or noise (random uint32)")
	algorithm = flag.String("algo", "auto", "the allreduce's algorithm")
	narrow    = flag.Bool("bfloat16", false, "send float32 as bfloat16")
	pings     = flag.Bool("pings", false, "report instead the mean round trip of a short message during those rounds, on 2 ranks")
	rounds    = flag.Int("rounds", 0, "repeat the allreduce this many times, and report the seconds that one took")
)

// bulk returns a checksum of the allreduce's result, and its time.
func bulk(ctx context.Context, c *comm.Comm) (checksum uint32, seconds float64) {
	bound := 1e-4
	if *narrow {
		bound = float64(c.Size()) / 127
	}
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < bound }
	switch *data {
	case "random":
		return allReduce(ctx, c, signedFraction, near)
	case "sparse":
		return allReduce(ctx, c, func(bits uint64) float32 {
			if uint32(bits)%10 != 0 {
				return 0
			}
			return signedFraction(bits)
		}, near)
	case "noise":
		return allReduce(ctx, c, func(bits uint64) uint32 { return uint32(bits) }, func(a, b uint32) bool { return a == b })
	}
	log.Fatalf("unknown data %q", *data)
	return 0, 0
}

func allReduce[T float32 | uint32](ctx context.Context, c *comm.Comm, value func(bits uint64) T, equal func(a, b T) bool) (checksum uint32, seconds float64) {
	src, dst := make([]T, *bulkBytes/4), make([]T, *bulkBytes/4)
	for i := range src {
		src[i] = value(randomBits(c.Rank(), i))
	}
	call := comm.AllReduce(dst, src, op.Sum)
	if *narrow {
		call = call.BFloat16Wire()
	} else {
		call = call.Using(must(algo.Parse(*algorithm)))
	}
	check(c.Do(ctx, call))
	if *rounds > 0 {
		check(c.Do(ctx, comm.Barrier()))
		start := time.Now()
		count := 0
		for range *rounds {
			if *pings {
				count += pingDuring(ctx, c, c.Start(ctx, call))
			} else {
				check(c.Do(ctx, call))
				count++
			}
		}
		seconds = must(comm.AllReduceOne(ctx, c, time.Since(start).Seconds(), op.Max)) / float64(count)
	}

	// Each rank checks a share, and the test compares their checksums.
	for i := c.Rank(); i < len(dst); i += c.Size() {
		var want T
		for rank := range c.Size() {
			want += value(randomBits(rank, i))
		}
		if !equal(dst[i], want) {
			log.Fatalf("element %d on rank %d is %v, not %v", i, c.Rank(), dst[i], want)
		}
	}
	return crc32.ChecksumIEEE(unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), 4*len(dst))), seconds
}

// pingDuring passes a byte to rank 1 and back until rank 0's call is over, and returns how often.
func pingDuring(ctx context.Context, c *comm.Comm, long *comm.Request) (pings int) {
	for over := []bool{false}; !over[0]; pings++ {
		if c.Rank() == 0 {
			over[0] = must(long.Test())
			check(c.Do(ctx, comm.Send(over, 1, 0), comm.Recv([]bool{false}, 1, 0)))
		} else {
			check(c.Do(ctx, comm.Recv(over, 0, 0)))
			check(c.Do(ctx, comm.Send(over, 0, 0)))
		}
	}
	check(long.Wait())
	return pings
}

// randomBits is SplitMix64, which lets a rank compute any element of any other's.
func randomBits(rank, i int) uint64 {
	x := (uint64(rank)<<32 + uint64(i) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func signedFraction(bits uint64) float32 { return float32(int32(bits>>32)) / (1 << 31) }
