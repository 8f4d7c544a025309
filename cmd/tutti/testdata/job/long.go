package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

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
