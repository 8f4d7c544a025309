// Package commtest runs code on several ranks inside an ordinary test, with no launcher. [Kill] and [Network]
// inject faults.
package commtest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine"
)

// Run calls f once for each of n ranks, each on its own goroutine, and returns when all have returned.
//
// The test fails, naming the rank, if f returns an error or panics. Each rank is closed as its f ends, so the others
// get an error instead of waiting for it; failures are reported in order, the cause first. The context ends shortly
// before the test's deadline, so a deadlock is reported with what each rank was waiting for.
//
// The default transport keeps all data on the Go heap, where the race detector sees it. With it, or with a
// [Network], Run also works in the virtual time of [testing/synctest]. The context then has no deadline.
func Run(t testing.TB, n int, f func(ctx context.Context, c *comm.Comm) error, options ...comm.Option) {
	t.Helper()
	ctx, cancel := contextFor(t)
	defer cancel()
	comms, err := comm.Local(ctx, n, options...)
	if err != nil {
		t.Fatal(err)
		return
	}

	failures := make(chan error, 2*n)
	var ranks sync.WaitGroup
	for _, c := range comms {
		ranks.Go(func() {
			report := func(err error) {
				if err != nil && !errors.Is(err, engine.ErrKilled) {
					failures <- fmt.Errorf("rank %d: %w", c.Rank(), err)
				}
			}
			defer func() { report(c.Close()) }()
			defer func() {
				if value := recover(); value != nil {
					report(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
				}
			}()
			report(f(ctx, c))
		})
	}
	ranks.Wait()
	close(failures)
	for err := range failures {
		t.Error(err)
	}
}

// Kill makes c's rank die without telling anyone, so that the others get [comm.ErrPeerLost] as they would for a killed process.
// c may be any of the rank's communicators, and any goroutine may call it.
//
// The rank's goroutines go on, but all its calls fail. [Run] does not count those errors against the test.
func Kill(c *comm.Comm) { c.Abort(engine.ErrKilled) }

// contextFor leaves a tenth of the test's remaining time for reporting.
func contextFor(t testing.TB) (context.Context, context.CancelFunc) {
	if deadline, ok := deadlineOf(t); ok {
		return context.WithTimeout(t.Context(), time.Until(deadline)*9/10)
	}
	return context.WithCancel(t.Context())
}

func deadlineOf(t testing.TB) (deadline time.Time, ok bool) {
	defer func() { _ = recover() }() // Deadline panics under synctest, and nothing else tells that a test runs there
	if timed, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		return timed.Deadline()
	}
	return deadline, false
}
