package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// measureFootprint does a short and a long allreduce, and prints the rank's peak memory in KiB and its open sockets.
func measureFootprint(ctx context.Context, c *comm.Comm) {
	for _, count := range []int{1, 1 << 18} {
		data := make([]float32, count)
		for i := range data {
			data[i] = float32(c.Rank())
		}
		must(c.Do(ctx, comm.AllReduce(data, data, op.Sum)))
		if want := float32(c.Size() * (c.Size() - 1) / 2); data[0] != want || data[count-1] != want {
			log.Fatalf("the sum is %v, not %v", data[0], want)
		}
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(err)
	sockets := 0
	for _, fd := range descriptors {
		if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasPrefix(target, "socket:") {
			sockets++
		}
	}
	var done [1]int32
	must(c.Do(ctx, comm.AllReduce(done[:], done[:], op.Sum))) // a peer that closed earlier would take its link away
	fmt.Println(peakKiB(), sockets)
}
