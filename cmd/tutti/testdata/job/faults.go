package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// blame says whom an error names, in its Peer and in its text.
func blame(err error) string {
	failure, ok := errors.AsType[*comm.Error](err)
	if !ok {
		return fmt.Sprint("no failure: ", err)
	}
	named := strings.Contains(failure.Err.Error(), fmt.Sprint("rank ", failure.Peer))
	return fmt.Sprint("peer ", failure.Peer, " named ", named, " lost ", errors.Is(err, comm.ErrPeerLost))
}

// neverArrive keeps rank 3 out of a ring, in which most ranks wait for another.
func neverArrive(ctx context.Context, c *comm.Comm) {
	must(c.Do(ctx, comm.Barrier()))
	if c.Rank() == 3 {
		<-c.Done()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := c.Do(ctx, sumOf[float32](1000).Using(algo.Ring))
	fmt.Println(blame(err), "deadline", errors.Is(err, context.DeadlineExceeded))
}

// arriveLate keeps rank 1 out of a barrier until rank 0's stdin ends.
func arriveLate(ctx context.Context, c *comm.Comm) {
	must(c.Do(ctx, sumOf[int32](5)))
	switch c.Rank() {
	case 0:
		go func() {
			_, _ = os.Stdin.Read(make([]byte, 1))
			must(c.Do(ctx, comm.Send([]int{}, 1, 0)))
		}()
	case 1:
		for status := (comm.Status{Missing: true}); status.Missing; time.Sleep(tick) {
			must(c.Do(ctx, comm.TryProbe[int](&status, 0, 0)))
		}
	}
	must(c.Do(ctx, comm.Barrier()))
}

// leaveEarly has rank 0 panic or return, with Close deferred, while the others are in a barrier.
func leaveEarly(ctx context.Context, c *comm.Comm) {
	defer func() { must(c.Close()) }()
	if c.Rank() > 0 {
		err := afterBarrier(ctx, c, comm.Barrier())
		fmt.Println(blame(err), "closed", strings.Contains(fmt.Sprint(err), "rank 0 closed its communicator"))
		return
	}
	must(c.Do(ctx, comm.Barrier()))
	time.Sleep(50 * time.Millisecond)
	if os.Args[2] == "panic" {
		panic("rank 0 is out of ideas")
	}
}

func sumOf[T any](n int) comm.Call { return comm.AllReduce(make([]T, n), make([]T, n), op.Sum) }

// afterBarrier returns the error of either call, since a slow rank may learn of the failure while it is still in the barrier.
func afterBarrier(ctx context.Context, c *comm.Comm, call comm.Call) error {
	if err := c.Do(ctx, comm.Barrier()); err != nil {
		return err
	}
	return c.Do(ctx, call)
}

// disagree has rank 3 of 4 make another second collective than the rest do.
func disagree(ctx context.Context, c *comm.Comm) {
	about, small := os.Args[2], make([]float32, 8)
	calls := map[string][2]comm.Call{
		"count":     {sumOf[float32](409_600), sumOf[float32](409_598)},
		"algorithm": {sumOf[float32](409_600), sumOf[float32](8)},
		"type":      {sumOf[float32](8), sumOf[int32](8)},
		"reduction": {sumOf[float32](8), comm.AllReduce(small, small, op.Max)},
		"operation": {sumOf[float32](8), comm.AllGather(make([]float32, 32), small)},
		"root":      {comm.Gather(make([]float32, 32), small, 0), comm.Gather(make([]float32, 32), small, 3)},
	}[about]
	watch := startStopwatch()
	err := afterBarrier(ctx, c, calls[c.Rank()/3])
	if err == nil && about == "root" {
		<-c.Done() // a sender has done its part
		err = c.Err()
	}
	fmt.Println("mismatch", errors.Is(err, comm.ErrMismatch), watch.within(5*time.Second), err)
}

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

// failRankTwo lets rank 2 end in the midst of a loop of collectives. The others report what they were told.
func failRankTwo(ctx context.Context, c *comm.Comm) {
	defer func() { must(c.Close()) }()
	data := make([]float32, 100_000)
	for i := 0; ; i++ {
		if c.Rank() == 2 && i == 20 {
			switch os.Args[1] {
			case "kill":
				must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			case "exit":
				syscall.Exit(3) // with no Close
			case "panic":
				panic("rank 2 is out of ideas")
			}
		}
		if failure, ok := errors.AsType[*comm.Error](c.Do(ctx, comm.AllReduce(data, data, op.Sum))); ok {
			fmt.Println("peer", failure.Peer, "lost", errors.Is(failure, comm.ErrPeerLost))
			must(failure)
		}
	}
}
