package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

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
