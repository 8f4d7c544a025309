package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
)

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
