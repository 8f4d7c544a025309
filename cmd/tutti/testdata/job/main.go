// Job is the program that the tests of whole jobs run. Its argument names the scenario.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/comm"
)

// scenarios leave the communicator for main to close. Some take a second argument.
var scenarios = map[string]func(context.Context, *comm.Comm){
	"sweep": sweep, "brief": sweepBriefly, "long": sendLong, "split": splitAndListen,
	"idle": idle, "footprint": measureFootprint, "lag": lag,
	"never": neverArrive, "late": arriveLate, "leave": leaveEarly, "disagree": disagree,
	"during": killDuringAllReduce, "unconnected": killUnconnected, "await": awaitKill,
	"kill": failRankTwo, "exit": failRankTwo, "panic": failRankTwo,
	"place": showPlace, "child": runChild,
}

func main() {
	ctx := context.Background()
	switch name := os.Args[1]; name {
	case "gibibyte":
		measureGrowth(ctx, 1<<30)
	case "96MiB":
		measureGrowth(ctx, 96<<20)
	case "forget": // to close
		must(connect(ctx).Do(ctx, comm.Barrier()))
	case "steps":
		countSteps(ctx)
	case "escape":
		escape(ctx, os.Args[2], os.Args[3])
	default:
		c := connect(ctx)
		scenarios[name](ctx, c)
		must(c.Close())
	}
}

func connect(ctx context.Context) *comm.Comm {
	c, err := comm.Init(ctx)
	must(err)
	return c
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

const tick = 10 * time.Millisecond

// A stopwatch counts its own short sleeps, so that time in which the host did not run the job is not held against it.
type stopwatch struct{ ticks atomic.Int64 }

func startStopwatch() *stopwatch {
	s := new(stopwatch)
	go func() {
		for {
			time.Sleep(tick)
			s.ticks.Add(1)
		}
	}()
	return s
}

func (s *stopwatch) reset() { s.ticks.Store(0) }

func (s *stopwatch) within(limit time.Duration) string {
	if took := time.Duration(s.ticks.Load()) * tick; took > limit {
		return fmt.Sprint("after ", took)
	}
	return "in time"
}
