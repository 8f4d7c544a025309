package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/tutti/tutti/comm"
)

func streamUntilFailure(ctx context.Context, c *comm.Comm) {
	data := make([]byte, 16<<20)
	calls := []comm.Call{comm.Recv(data, 0, 1)}
	if c.Rank() == 0 {
		calls = nil
		for peer := 1; peer < c.Size(); peer++ {
			calls = append(calls, comm.Send(data, peer, 1))
		}
	}
	for {
		if err := c.Do(ctx, calls...); err != nil {
			log.Fatal(errors.Join(err, c.Close()))
		}
	}
}

func leaveFirst(ctx context.Context, c *comm.Comm) {
	if c.Rank() == 0 {
		go func() { _ = c.Do(ctx, comm.Recv([]int{0}, 1, 1)) }() // Close ends it
		time.Sleep(100 * time.Millisecond)
		return
	}
	time.Sleep(time.Second)
	other := 3 - c.Rank()
	check(c.Do(ctx, comm.Send([]int{1}, other, 2), comm.Recv([]int{0}, other, 2)))
}
