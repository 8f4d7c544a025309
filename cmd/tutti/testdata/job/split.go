package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/tutti/tutti/comm"
)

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
