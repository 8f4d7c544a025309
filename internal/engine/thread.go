package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/progress"
)

// A thread is the goroutine of an operation that may block. It implements [call.Thread], whose methods take the lock.
// After a failure the engine is through with a request at once, but the request is not over until its threads have ended.
type thread struct {
	operation *operation
	request   *Request
	comm      *Comm
	latch     progress.Latch // opens when the child is over
	failed    atomic.Bool
	moves     atomic.Int32
}

var errStopped = errors.New("the call is over")

func (o *operation) Go(rest func(call.Thread) error) {
	t, e := o.task, o.engine
	th := &thread{operation: o, request: t.request, comm: t.comm}
	th.failed.Store(t.root.failed)
	o.thread, t.request.threads = th, append(t.request.threads, th)
	t.left++
	e.driver.Woke()
	e.background.Go(func() {
		err := errors.New("the user's code ended its goroutine")
		defer func() { e.driver.Locked(func() { th.end(err) }) }()
		err = rest(th)
		if errors.Is(err, errStopped) {
			err = nil
		} else if err != nil && !errors.Is(err, call.ErrMismatch) {
			// A device's error may only be the first sign of a peer's death.
			select {
			case <-th.comm.status.done:
			case <-time.After(explainWithin):
			}
		}
	})
}

func (th *thread) end(err error) {
	o, r, c := th.operation, th.request, th.comm
	r.threads = slices.DeleteFunc(r.threads, func(other *thread) bool { return other == th })
	switch t := o.task; {
	case r.serial == 0:
		if len(r.threads) == 0 {
			r.release()
		}
	case err == nil:
		o.thread = nil
		t.left--
		o.endIfDone()
	case !c.engine.liveness.failForLoss():
		t.record(call.NoPeer, err)
		class := call.GaveUp
		if errors.Is(err, call.ErrMismatch) {
			class = call.Mismatch
		}
		c.failAll(class.Blame(c.Rank, "rank %d could not go on with its %s: %v", c.Rank, t.name(), err))
	}
	c.engine.executor.runReady()
	c.engine.driver.Wake()
}

// wake tells the thread that its child, or its request, is over.
func (th *thread) wake() {
	th.failed.Store(th.operation.task.root.failed)
	th.Moved()
	th.comm.engine.driver.Open(&th.latch)
}

func (th *thread) Moved() { th.moves.Add(1) }

func (th *thread) Err() error {
	select {
	case <-th.comm.status.done:
	default:
		if !th.failed.Load() {
			return nil
		}
	}
	return errStopped
}

func (th *thread) Do(c call.Call) error { return th.await(func() { th.operation.Start(c, nil) }) }

func (th *thread) Wait() error { return th.await(func() {}) }

func (th *thread) Release(h *call.Handoff) error {
	return th.await(func() {
		h.Phase = 0
		th.comm.engine.endpoint.Flush(th.comm.JobRank(th.operation.task.call.Peer))
	})
}

func (th *thread) Refuse(err error) error {
	return th.await(func() {
		th.operation.task.record(call.NoPeer, err)
		th.failed.Store(true)
	})
}

// await does something under the lock, unless the call's outcome is settled, and then waits for the child.
func (th *thread) await(do func()) error {
	e := th.comm.engine
	e.driver.Locked(func() {
		if th.Err() != nil {
			return
		}
		th.latch.Reset()
		do()
		e.executor.runReady()
		e.driver.Settle()
		e.driver.Wake()
		if child := th.operation.task.child; child != nil && !child.over {
			e.driver.Await(context.Background(), &th.latch, th.request.idleTimer())
		}
	})
	return th.Err()
}
