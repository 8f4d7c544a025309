package engine

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/trace"
)

// The user's reductions and observers run under the engine's lock, on any goroutine, where the user could not recover
// from a panic. This file keeps one that misbehaves from hanging or crashing the job.

// runUserCode runs a reduction, unless its communicator is halted. A panic fails that.
func runUserCode(c *Comm, f func()) {
	if c.status.halted {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			c.failAll(call.GaveUp.Blame(c.Rank, "the reduction panicked on rank %d, at %s: %v", c.Rank, origin(), value))
		}
	}()
	c.engine.driver.RunUserCode(f)
}

// guard returns an observer that fails the job if observe misbehaves.
func (e *Engine) guard(observe func(*trace.Event)) func(*trace.Event) {
	fail := func(what string) {
		// Not at once: the call that the observer was told of has ended well, and its peers are to see that.
		go e.change(func() {
			e.world.failAll(call.GaveUp.Blame(e.Rank, "rank %d aborted it: its observer %s", e.Rank, what))
		})
	}
	notify := func(ev *trace.Event) {
		defer func() {
			if value := recover(); value != nil {
				fail(fmt.Sprint("panicked: ", value))
			}
		}()
		e.driver.RunUserCode(func() { observe(ev) })
	}
	return func(ev *trace.Event) {
		if !e.failures.applying && !e.stopped {
			notify(ev)
			return
		}
		// Applying a failure must run its course, even if an observer ends its goroutine.
		returned := make(chan bool, 1)
		go func() {
			defer close(returned)
			notify(ev)
			returned <- true
		}()
		if !<-returned {
			fail("ended its goroutine")
		}
	}
}

// origin is for a deferred function. It returns the file and line that panicked or ended the goroutine.
func origin() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for unwinding := false; ; {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.")
		if !more || unwinding && !inRuntime && !strings.HasPrefix(frame.Function, "testing.") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
		unwinding = unwinding || inRuntime
	}
}
