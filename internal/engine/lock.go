package engine

import (
	"fmt"
	"runtime"
	"strings"
)

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.knock()
	}
}

func (e *Engine) knock() {
	e.knocking.Add(1)
	e.mu.Lock()
	e.knocking.Add(-1)
}

func (e *Engine) unlock() {
	if e.dead != nil {
		e.bury()
	}
	e.mu.Unlock()
}

// locked runs f under the lock. It is for all that may come to run the user's code: reductions, observers and transports.
func (e *Engine) locked(f func()) {
	e.lock()
	e.unlockAfter(f)
}

// unlockAfter runs f and releases the lock, also if the user's code ends the goroutine, as t.Fatal does.
// A frame may then be half read, so the whole job fails.
func (e *Engine) unlockAfter(f func()) {
	returned := false
	defer func() {
		if !returned {
			e.failUnwound()
		}
		e.unlock()
	}()
	f()
	returned = true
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
