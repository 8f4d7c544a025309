package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/engine/progress"
)

// ticksToLinger is how long the Close of a communicator other than the world waits for buffered sends, and can tell their fate.
const ticksToLinger = 4

// A drain is a wait for the end of some communicators' buffered sends, or else of their other requests.
type drain struct {
	comm     *Comm
	all      bool // it is for every communicator of the engine
	buffered bool
	closing  bool // it is a Close's
	mayLeave bool // that may leave the sends to the world's Close
	ticks    int
	timer    *time.Timer
	latch    progress.Latch
}

func (d *drain) left() int {
	count := &d.comm.count
	if d.all {
		count = &d.comm.engine.comms.requests
	}
	if d.buffered {
		return count.buffered
	}
	return count.programs
}

// comms returns the communicators that it is for.
func (d *drain) comms() []*Comm {
	if d.all {
		return d.comm.closingWith()
	}
	return []*Comm{d.comm}
}

// requests yields those that it is waiting for.
func (d *drain) requests(yield func(*Request) bool) {
	for _, c := range d.comms() {
		for r := range c.requests.All {
			if r.buffered == d.buffered && !yield(r) {
				return
			}
		}
	}
}

// await returns the fault of an operation with that name, if the communicator stops or ctx ends.
func (d *drain) await(ctx context.Context, op string) *call.Fault {
	c, e := d.comm, d.comm.engine
	switch {
	case c.status.halted || c.status.closed:
		return c.faultOf(op)
	case ctx == nil:
		return nilContext(op)
	case ctx.Err() != nil:
	case d.left() == 0:
		return nil
	default:
		var first *Request
		for r := range d.requests {
			r.awaited, first = true, cmp.Or(first, r) // so that a stall is logged
		}
		c.drains = append(c.drains, d)
		if d.closing {
			d.timer = e.later(diag.TickEvery, d.tick)
			defer d.timer.Stop()
		}
		e.driver.Await(ctx, &d.latch, first.idleTimer())
		c.drains = slices.DeleteFunc(c.drains, func(other *drain) bool { return other == d })
	}
	switch fault := c.status.fault; {
	case fault != nil:
		return &call.Fault{Op: op, Peer: fault.Peer, Err: fault.Err}
	case d.latch.IsOpen():
		return nil
	}
	return &call.Fault{Op: op, Peer: call.NoPeer, Err: call.Cancelled(ctx, call.NoPeer)}
}

// checkDrains ends the waits of a communicator that have nothing left to wait for.
func (c *Comm) checkDrains() {
	for _, d := range c.drains {
		if d.left() == 0 {
			c.engine.driver.Open(&d.latch)
		}
	}
}

// tick is for a Close that is still waiting. It tells the members now that the communicators are closed: a member that
// waits for one, in a call or for buffered sends of its own, would otherwise never come to receive these.
func (d *drain) tick() {
	if !slices.Contains(d.comm.drains, d) {
		return
	}
	d.timer.Reset(diag.TickEvery)
	d.ticks++
	if c := d.comm; d.mayLeave && d.ticks > ticksToLinger && c.status.leaving && c.count.programs == 0 {
		c.engine.driver.Open(&d.latch) // the receiver may first be waiting for this rank on another communicator
	}
	for _, c := range d.comms() {
		if !c.status.halted && c.Members != nil && !c.status.leaving && !c.hasQueuedSends() {
			c.leaveEarly()
		}
	}
}

// hasQueuedSends reports whether saying that the communicator is closed would overtake a message.
func (c *Comm) hasQueuedSends() bool {
	for t := range c.tasks {
		if s := t.message(); s != nil && s.Queued() {
			return true
		}
	}
	return false
}

// leaveEarly makes the communicator take no more calls or messages, and says so.
func (c *Comm) leaveEarly() {
	c.sayClosed()
	for t := range c.tasks {
		if t.awaitsMessage() {
			t.withdraw().fail(call.NoPeer, call.ErrClosed)
		}
	}
	c.absences.onClosed(c, c.Rank, c.nextSeq)
}
