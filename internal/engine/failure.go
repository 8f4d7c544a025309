package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
)

// A status is how far a communicator has come towards its end.
type status struct {
	halted bool          // a failure or close is queued or applied: none of its steps starts, and none of its calls ends well
	fault  *call.Fault   // set when that is applied
	done   chan struct{} // closed then, or as it begins to linger
	event  ControlEvent  // that made it fail, if any did
	told   chan struct{} // closed when its control events so far have been sent

	withWorld bool // it has ended only because the world has
	reported  bool // a call has returned its failure
	logged    bool

	leaving   bool // the members have been told that it is closed
	closed    bool // by this rank
	lingering bool // it is closed, but stays until its buffered sends are over
}

// failed reports whether the communicator has stopped for another reason than its closing.
func (s *status) failed() bool { return s.fault != nil && errors.Is(s.fault.Err, call.ErrFailed) }

// fatal marks the fault of a call as a failure, if its communicator has failed.
func (s *status) fatal(f *call.Fault) *call.Fault {
	if s.failed() && !errors.Is(f.Err, call.ErrFailed) {
		return &call.Fault{Op: f.Op, Peer: f.Peer, Err: call.Fatal(f.Err, s.fault.Err)}
	}
	return f
}

func (s *status) closeDone() {
	if !s.lingering {
		close(s.done)
	}
}

// failures is the queue of communicators that are to stop.
//
// A failure may be found anywhere: in the midst of a frame, a reduction or an observer. So finding one only halts the
// communicator and queues it. apply does the rest, between two passes of the progress loop or as the lock is released,
// when no step is in anybody's hands.
type failures struct {
	kept     bool // see [Engine.KeepFailure]
	engine   *Engine
	queue    []failure
	applying bool
}

type failure struct {
	comm   *Comm
	fault  call.Fault
	notice *call.Notice // for the other ranks, unless they know
}

// failAll fails the communicator on every rank.
func (c *Comm) failAll(n call.Notice) { c.fail(n.Culprit, n.Err(), &n) }

// fail queues the communicator's end, unless it has one. The world takes the engine with it.
func (c *Comm) fail(culprit int, err error, notice *call.Notice) {
	if c.status.halted {
		return
	}
	if culprit == c.Rank {
		culprit = call.NoPeer
	}
	if err != call.ErrClosed { //nolint:errorlint // An Abort may have it as its cause, and that is a failure.
		err = call.Fatal(err, err)
	}
	f := &c.engine.failures
	c.status.halted, f.queue = true, append(f.queue, failure{c, call.Fault{Peer: culprit, Err: err}, notice})
	c.engine.driver.Unsettle()
}

func (f *failures) apply() {
	f.applying = true
	f.engine.deferred.submit()
	for len(f.queue) > 0 {
		next := f.queue[0]
		f.queue = f.queue[1:]
		switch c := next.comm; {
		case c.status.fault != nil:
		case c == f.engine.world:
			f.stopWorld(next)
		default:
			f.stopComm(next)
		}
	}
	f.queue, f.applying = nil, false
	f.engine.driver.Wake()
}

// stopComm takes all trace of a communicator out of the engine. The links carry on.
func (f *failures) stopComm(next failure) {
	e, c := f.engine, next.comm
	c.status.fault = &next.fault
	if n := next.notice; n != nil {
		c.status.event = ControlEvent{Kind: Failed, Comm: c.ID, Rank: c.JobRank(n.Culprit), Class: n.Class, Text: n.Text}
		c.publish(c.status.event)
	}
	for t := range c.tasks {
		for s := range t.allSteps {
			e.endpoint.Abort(&s.Request)
		}
	}
	c.keys.abort()
	if !e.stopped {
		e.endpoint.CloseContext(c.context)
	}
	e.comms.remove(c)
	if c.status.failed() && !c.status.closed && len(e.comms.unreported) < maxWarnings {
		e.comms.unreported[c] = true
	}
	e.warnings.onFailure(c, next.notice)
	f.endRequests(c)
}

// stopWorld stops the engine. After a failure it drops the links, which tells the neighbours even if the notice cannot.
func (f *failures) stopWorld(next failure) {
	e := f.engine
	e.world.status.fault, e.stopped = &next.fault, true
	e.monitor.timer.Stop()
	e.driver.Stop()
	e.links = e.endpoint.Close()
	if next.notice != nil || e.world.status.failed() {
		e.announce(next.notice, e.links)
		e.links = nil
	}
	e.warnings.onFailure(e.world, next.notice)
	f.endRequests(e.world)
	for _, c := range e.comms.byContext {
		if c.Members != nil {
			f.endWithJob(c)
		}
	}
	e.executor = executor{engine: e}
}

// endWithJob gives a communicator the world's fault.
func (f *failures) endWithJob(c *Comm) {
	if c.status.fault != nil {
		return
	}
	world := f.engine.world
	fault := &call.Fault{Peer: c.rankOf(world.status.fault.Peer), Err: world.status.fault.Err}
	if !world.status.closed {
		fault.Err = fmt.Errorf("in the whole job, where this is rank %d: %w", world.Rank, fault.Err)
	}
	c.status.halted, c.status.fault, c.status.withWorld, c.status.told = true, fault, true, world.status.told
	f.endRequests(c)
}

func (f *failures) endRequests(c *Comm) {
	c.status.closeDone()
	c.planner.SetTable(c.planner.Table()) // drops its plans
	f.engine.monitor.handle(diag.Stopped{Comm: monitored{c}})
	for r := range c.requests.All {
		if r.fault == nil {
			r.fault = &call.Fault{Op: r.name(), Peer: c.status.fault.Peer, Err: c.status.fault.Err}
		}
		r.fault = c.status.fatal(r.fault)
		r.complete()
	}
	c.keys = nil // it would keep the callers' buffers alive
}

// faultOf returns the fault of an operation on a communicator that has stopped or is closing.
func (c *Comm) faultOf(op string) *call.Fault {
	fault := c.status.fault
	if fault == nil || (c.status.closed || c.engine.world.status.closed) && !errors.Is(fault.Err, ErrKilled) && !c.engine.failures.kept {
		return &call.Fault{Op: op, Peer: call.NoPeer, Err: fmt.Errorf("%w; make calls before Close", call.ErrClosed)}
	}
	return &call.Fault{Op: op, Peer: fault.Peer, Err: fault.Err}
}

// report passes on the fault of a call that is returning. It takes the lock. A program that gets an error is likely to exit
// at once, so the other ranks are told the cause first; else they would blame this one.
func (c *Comm) report(fault *call.Fault) *call.Fault {
	const announceWithin = 250 * time.Millisecond
	if fault == nil {
		return nil
	}
	e := c.engine
	e.driver.Lock()
	told, stopped := c.status.told, c.status.fault != nil
	if errors.Is(fault.Err, call.ErrFailed) {
		c.status.reported = true
		e.world.status.reported = e.world.status.reported || c.status.withWorld
		if c.buffer.unsent == nil {
			delete(e.comms.unreported, c)
		}
	}
	e.driver.Unlock()
	select {
	case <-told:
	case <-time.After(announceWithin):
	}
	if stopped {
		e.warnings.flush()
	}
	if e.OnError != nil && !errors.Is(fault.Err, call.ErrClosed) {
		e.OnError()
	}
	return fault
}

// Err returns why the communicator has failed or is closed, or nil.
func (c *Comm) Err() *call.Fault {
	select {
	case <-c.status.done:
	default:
		return nil
	}
	c.engine.driver.Lock()
	fault := c.faultOf("communicator")
	c.engine.driver.Unlock()
	return c.report(fault)
}

// Done returns a channel that is closed when Err stops being nil.
func (c *Comm) Done() <-chan struct{} { return c.status.done }

// ErrKilled as the cause of an Abort makes the other ranks take this one for dead. It is for package commtest.
var ErrKilled = errors.New("this rank has been killed")

// Abort fails the communicator on every rank.
func (c *Comm) Abort(cause error) {
	e, culprit, notice := c.engine, c.Rank, call.GaveUp.Blame(c.Rank, "rank %d aborted it", c.Rank)
	err := notice.Err()
	switch {
	case errors.Is(cause, ErrKilled):
		c, culprit, notice, err = e.world, call.NoPeer, call.Died.Blame(e.Rank, ""), fmt.Errorf("%w: %w", call.ErrAborted, ErrKilled)
		defer c.Close() // what it had yet to send dies with it
	case cause != nil:
		notice.Text, err = fmt.Sprintf("%s: %v", notice.Text, cause), fmt.Errorf("%w: %w", err, cause)
	}
	e.driver.Locked(func() {
		if !c.status.closed { // it may be lingering
			c.fail(culprit, err, &notice)
		}
	})
	c.Err()
}

// KeepFailure has calls report the failure even once the world is closed, since it is not the program that closes it.
func (e *Engine) KeepFailure() {
	e.driver.Locked(func() { e.failures.kept = true })
}

// Revoke fails the world for a recovery, unless it has failed already, and returns the ranks that are known to be lost.
func (e *Engine) Revoke() (lost []int, fault *call.Fault) {
	e.driver.Locked(func() {
		switch {
		case e.world.status.closed:
			fault = e.world.faultOf("shrink")
		case e.liveness.failForLoss():
			lost = []int{e.liveness.loss.Culprit}
		default:
			e.world.failAll(call.GaveUp.Blame(e.Rank, "rank %d has called Shrink, and waits for the others to", e.Rank))
		}
	})
	if fault == nil {
		e.world.Err()
	}
	return lost, fault
}
