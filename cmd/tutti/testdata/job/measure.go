package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/algo"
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

// measureGrowth reduces so many bytes in place, and prints by how many KiB the rank's peak memory has grown beyond them.
func measureGrowth(ctx context.Context, bytes int) {
	data := make([]float32, bytes/4)
	for i := range data {
		data[i] = float32(i % 1000)
	}
	before := peakKiB()
	c := connect(ctx)
	must(c.Do(ctx, comm.AllReduce(data, data, op.Sum)))
	must(c.Do(ctx, comm.AllReduce(data, data, op.Avg)))
	for i, x := range data {
		if x != float32(c.Size()*(i%1000)) {
			log.Fatalf("element %d is %v", i, x)
		}
	}
	fmt.Println(peakKiB() - before)
	must(c.Close())
}

func peakKiB() int {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kib, err := strconv.Atoi(strings.Fields(rest)[0])
	must(err)
	return kib
}

// idle prints the percentage of a core that each rank uses while it waits for rank 0.
func idle(ctx context.Context, c *comm.Comm) {
	used := func() time.Duration {
		var usage syscall.Rusage
		must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	must(c.Do(ctx, comm.Barrier()))
	began, before := time.Now(), used()
	if c.Rank() == 0 {
		time.Sleep(1500 * time.Millisecond)
	}
	must(c.Do(ctx, comm.Barrier()))
	fmt.Println(int(100 * (used() - before) / time.Since(began)))
}

// lag has rank 3 come late to each of ten steps, whose kind the second argument names.
// Rank 0 then works for longer than all that, but keeps nobody waiting.
func lag(ctx context.Context, c *comm.Comm) {
	const delay = 100 * time.Millisecond
	right, left := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	a, b := make([]float32, 1000), make([]float32, 1000)
	step := map[string][]comm.Call{
		"allreduce": {comm.AllReduce(a, b, op.Sum)},
		"ring":      {comm.AllReduce(a, b, op.Sum).Using(algo.Ring)},
		"messages":  {comm.Send(a, right, 0), comm.Recv(b, left, 0)},
		"wildcard":  {comm.Send(a, right, 0), comm.Recv(b, comm.AnyRank, 0)},
	}[os.Args[2]]
	for range 10 {
		end := c.Region("<step>")
		if c.Rank() == 3 {
			time.Sleep(delay)
		}
		must(c.Start(ctx, step...).Wait())
		end()
	}
	if c.Rank() == 0 {
		time.Sleep(12 * delay)
	}
}
