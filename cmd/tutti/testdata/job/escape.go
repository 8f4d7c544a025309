package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
)

// resources counts goroutines and descriptors.
func resources() [2]int {
	// The runtime opens its poller's descriptors when it is first needed, and keeps them.
	r, w, err := os.Pipe()
	must(errors.Join(err, r.Close(), w.Close()))
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(err)
	return [2]int{runtime.NumGoroutine(), len(descriptors)}
}

// eventually waits for a condition, for long enough that only a fault makes it give up.
func eventually(holds func() bool) bool {
	for began := time.Now(); !holds() && time.Since(began) < 10*time.Second; {
		time.Sleep(tick)
	}
	return holds()
}

// escape has rank 0 call Abort or Close while it is blocked on rank 1, which is stopped.
func escape(ctx context.Context, how, blockedIn string) {
	watch, before := startStopwatch(), resources()
	c := connect(ctx)
	if c.Rank() == 1 {
		// The receive ends once this rank has been continued, and finds rank 0 gone.
		c.Abort(c.Do(ctx, comm.Send([]int{os.Getpid()}, 0, 0), comm.Recv([]int{0}, 0, 0)))
		return
	}
	pid := []int{0}
	must(c.Do(ctx, comm.Recv(pid, 1, 0)))
	must(syscall.Kill(pid[0], syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid[0], syscall.SIGCONT) }() // it may have been continued, and have ended
	eventually(func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid[0]))
		must(err)
		return strings.Contains(string(status), "(stopped)")
	})

	calls := []comm.Call{comm.Recv([]int{0}, 1, 0)}
	if blockedIn == "allreduce" {
		calls = nil
		for range 40 { // enough to fill the link
			calls = append(calls, sumOf[byte](200<<10))
		}
	}
	for i := 0; blockedIn == "backlog" && i < 4; i++ { // more than the peer's host takes, and less than this one does
		must(c.Do(ctx, comm.Send(make([]byte, 100<<10), 1, 1)))
	}
	blocked := make(chan error)
	go func() { blocked <- c.Do(ctx, calls...) }()
	time.Sleep(100 * time.Millisecond)
	closed := make(chan struct{})
	watch.reset()
	switch {
	case how == "abort":
		c.Abort(nil)
	case blockedIn == "backlog": // Close waits to deliver that, but the blocked call does not
		go func() {
			defer close(closed)
			_ = c.Close() // the peer may abort before it has read all
		}()
	default:
		must(c.Close())
	}
	err := <-blocked
	timely := watch.within(time.Second)
	if blockedIn == "backlog" {
		must(syscall.Kill(pid[0], syscall.SIGCONT))
		<-closed
	}
	fmt.Println(errors.Is(err, comm.ErrAborted) || errors.Is(err, comm.ErrClosed), timely, "clean", eventually(func() bool { return resources() == before }))
}
