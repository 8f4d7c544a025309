package engine

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"go.uber.org/zap"
)

// The user's reductions and observers run under the engine's lock. This file keeps one that misbehaves from hanging the job.

// runUserCode is for a caller that recovers from panics.
//
//go:noinline
func (e *Engine) runUserCode(f func()) {
	defer e.inUserCode.Store(e.inUserCode.Swap(true))
	f()
}

// refuseReentry panics if this goroutine is the one in the user's code, since it would wait for its own lock.
func refuseReentry() {
	var callers [128]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "engine.(*Engine).runUserCode") {
			panic("it must not use a communicator; hand the work to another goroutine, and do not wait for that")
		}
	}
}

// warnIfHeld logs user's code that holds up the monitor for as long as a stall, unless stop is called first.
func (e *Engine) warnIfHeld() (stop func() bool) {
	if e.Stall == 0 || !e.inUserCode.Load() {
		return func() bool { return false }
	}
	return time.AfterFunc(max(e.Stall, tickEvery), func() {
		e.Log.Warn("a reduction or an observer has not returned, and holds up all calls of this rank", zap.Stringer("for", e.Stall))
	}).Stop
}

func (e *Engine) failUnwound() {
	e.world.failAll(Notice{Culprit: e.Rank, Class: GaveUp, Text: fmt.Sprintf(
		"a reduction, observer or transport did not return on rank %d, at %s; it must not end its goroutine, as t.Fatal does",
		e.Rank, origin())})
	e.driving = false // the driver may have been this goroutine
}

// failOnPanic is deferred round the user's reduction functions, which may run on a goroutine where the user could not recover.
func (t *Team) failOnPanic() {
	if value := recover(); value != nil {
		t.failAll(Notice{Culprit: t.Rank, Class: GaveUp, Text: fmt.Sprintf("the reduction panicked on rank %d, at %s: %v", t.Rank, origin(), value)})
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
