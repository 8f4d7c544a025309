//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/op"
)

// elasticVariable makes the test binary a rank of an elastic job.
const elasticVariable = "SOAK_ELASTIC"

// The signals by which an elastic rank is told to be late in its next step, to give that up, and to make it the last.
const (
	beLate = syscall.SIGUSR1
	giveUp = syscall.SIGUSR2
	finish = syscall.SIGWINCH
)

// The exit codes of an elastic rank that has done nothing wrong.
const (
	exitGaveUp = 10 + iota
	exitNoQuorum
	exitNoState
)

const (
	evictAfter   = 500 * time.Millisecond
	itemsPerStep = 1000
)

// A commit is the state of an elastic job, and a line of a rank's output.
type commit struct {
	Step, Items int
	Before, Now uint64 // a chain in which each attempt at a step has a random link
	Size        int
}

func elasticMain() {
	orders := make(chan os.Signal, 8)
	signal.Notify(orders, beLate, giveUp, finish)
	before := resourcesHeld()
	err := runElastic(orders)
	if err == nil {
		err = awaitRelease(before, plan{Timeout: hangAfter})
	}
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	switch {
	case errors.Is(err, errGaveUp):
		os.Exit(exitGaveUp)
	case errors.Is(err, recovery.ErrNoQuorum):
		os.Exit(exitNoQuorum)
	case strings.Contains(err.Error(), "all ranks that had the state are gone"):
		os.Exit(exitNoState)
	}
	os.Exit(1)
}

var errGaveUp = errors.New("this rank was told to give up")

func runElastic(orders <-chan os.Signal) error {
	c, err := comm.Init(context.Background())
	if err != nil {
		return err
	}
	var state commit
	last := false
	c, err = comm.Elastic{
		State: &state, EvictAfter: evictAfter,
		Step: func(ctx context.Context, c *comm.Comm) (bool, error) {
			state.Step++ // before any call, so that a step which is not rolled back shows
			select {
			case order := <-orders:
				if last = last || order == finish; order == giveUp {
					return false, errGaveUp
				} else if order == beLate {
					time.Sleep(rand.N(4 * evictAfter))
				}
			case <-time.After(10 * time.Millisecond):
			}
			sums := []uint64{uint64((itemsPerStep + c.Rank()) / c.Size()), rand.Uint64()}
			err := c.Do(ctx, comm.AllReduce(sums, sums, op.Sum))
			state.Items, state.Before, state.Now, state.Size = state.Items+int(sums[0]), state.Now, state.Now+sums[1], c.Size()
			return last, err
		},
		Committed: func(*comm.Comm) { _ = json.NewEncoder(os.Stdout).Encode(state) }, // the parent misses it
	}.Run(context.Background(), c)
	if err != nil {
		return err
	}
	return c.Close()
}
