package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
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
func leaveEarly(ctx context.Context, c *comm.Comm, how string) {
	defer func() { must(c.Close()) }()
	if c.Rank() > 0 {
		err := afterBarrier(ctx, c, comm.Barrier())
		fmt.Println(blame(err), "closed", strings.Contains(fmt.Sprint(err), "rank 0 closed its communicator"))
		return
	}
	must(c.Do(ctx, comm.Barrier()))
	time.Sleep(50 * time.Millisecond)
	if how == "panic" {
		panic("rank 0 is out of ideas")
	}
}
