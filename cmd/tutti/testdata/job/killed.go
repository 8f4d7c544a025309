package main

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// killDuringAllReduce kills rank 2 at some point of a long allreduce that has no deadline.
func killDuringAllReduce(ctx context.Context, c *comm.Comm) {
	data, watch := make([]float32, 1<<20), startStopwatch()
	err := c.Do(ctx, comm.AllReduce(data, data, op.Sum))
	if c.Rank() == 2 {
		time.AfterFunc(20*time.Millisecond, func() { must(syscall.Kill(os.Getpid(), syscall.SIGKILL)) })
	}
	for err == nil {
		watch.reset()
		err = c.Do(ctx, comm.AllReduce(data, data, op.Sum))
	}
	fmt.Println(blame(err), watch.within(time.Second))
}

// killUnconnected kills rank 2 before any rank has talked to it. Ranks 0 and 1 wait for each other, and rank 3 makes no call.
func killUnconnected(ctx context.Context, c *comm.Comm) {
	var err error
	watch := startStopwatch()
	switch c.Rank() {
	case 2:
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	case 3:
		<-c.Done()
		err = c.Err()
	default:
		err = c.Do(ctx, comm.Recv([]int{0}, 1-c.Rank(), 0))
	}
	fmt.Println(blame(err), watch.within(time.Second))
}

// awaitKill prints this rank's process id once it has its links, and works on.
func awaitKill(ctx context.Context, c *comm.Comm) {
	data := make([]float32, 1<<18)
	must(c.Do(ctx, comm.AllReduce(data, data, op.Sum)))
	fmt.Println(os.Getpid())
	for c.Do(ctx, comm.AllReduce(data, data, op.Sum)) == nil {
		continue
	}
	time.Sleep(time.Minute) // so that it cleans nothing up
}
