package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/reference"
)

func sweep(ctx context.Context, c *comm.Comm) {
	must(reference.Sweep(ctx, c, 0, 1, 7, 1000, 70_001))
	segments, err := os.ReadFile("/proc/self/maps")
	must(errors.Join(err, c.Do(ctx, comm.Barrier()))) // a peer that closed earlier would take its segment away
	fmt.Println("right; shared memory:", strings.Contains(string(segments), "memfd:tutti"))
}

func sweepBriefly(ctx context.Context, c *comm.Comm) {
	must(reference.Sweep(ctx, c, 1000))
	fmt.Println("right with", runtime.GOMAXPROCS(0), "thread")
}

// sendLong checks messages of more than one frame, sent directly and by collectives that work in place.
func sendLong(ctx context.Context, c *comm.Comm) {
	const n = 3 << 17
	right, left := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	check := func(got []int32, want int) {
		if !slices.Equal(got, slices.Repeat([]int32{int32(want)}, n)) {
			log.Fatalf("the data is not all %d", want)
		}
	}
	own, got := slices.Repeat([]int32{int32(c.Rank() + 1)}, n), make([]int32, n)
	must(c.Do(ctx, comm.Send(own, right, 0), comm.Recv(got, left, 0)))
	check(got, left+1)
	must(c.Do(ctx, comm.Send(own, left, 0), comm.Recv(got, right, 0)))
	check(got, right+1)
	ring := algo.Ring.Segment(1 << 20)
	must(c.Do(ctx, comm.Reduce(own, own, op.Sum, 0).Using(ring)))
	must(c.Do(ctx, comm.Broadcast(own, 0).Using(ring)))
	check(own, c.Size()*(c.Size()+1)/2)
	fmt.Println("right")
}

// splitAndListen has the first rank of each half hear from all of it. Then the odd half fails, and the rest goes on.
func splitAndListen(ctx context.Context, world *comm.Comm) {
	half, err := world.Split(ctx, world.Rank()%2, 0)
	must(err)
	sending := half.Start(ctx, comm.Send(slices.Repeat([]int{world.Rank()}, 1+half.Rank()*20_000), 0, world.Rank()).Mode(comm.Synchronous))
	if half.Rank() == 0 {
		heard := make([]int, half.Size())
		for range heard {
			var in comm.Inbox[int]
			var status comm.Status
			must(half.Do(ctx, in.Recv(comm.AnyRank, comm.AnyTag).Status(&status)))
			heard[status.Rank] = status.Tag
			if !slices.Equal(in.Data, slices.Repeat([]int{status.Tag}, 1+status.Rank*20_000)) {
				log.Fatalf("wrong data in %+v", status)
			}
		}
		fmt.Println("rank", world.Rank(), "heard", heard)
	}
	must(errors.Join(sending.Wait(), world.Do(ctx, comm.Barrier())))

	if world.Rank() == 5 {
		half.Abort(nil)
	} else if failure, ok := errors.AsType[*comm.Error](half.Do(ctx, comm.Barrier())); ok && errors.Is(failure, comm.ErrAborted) {
		fmt.Println("rank", world.Rank(), "was aborted by", failure.Peer)
	} else if ok {
		log.Fatal(failure)
	}
	must(errors.Join(world.Do(ctx, comm.Barrier()), half.Close()))
}
