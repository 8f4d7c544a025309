package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
)

// cancelGrace is how long a message that is already on its way may stand still once its request is cancelled.
const cancelGrace = 500 * time.Millisecond

// A cancellation is a request's state for the end of its context.
type cancellation struct {
	unwatch  func() bool // of a started request's context
	grace    *time.Timer
	withdrew bool // the request's fault is that a call was withdrawn
}

func (c *cancellation) stop() {
	if c.unwatch != nil {
		c.unwatch()
	}
	if c.grace != nil {
		c.grace.Stop()
	}
	*c = cancellation{}
}

// watchContext cancels a started request when its context ends.
func (r *Request) watchContext() {
	if ctx, e, serial := r.ctx, r.comm.engine, r.serial; serial != 0 && ctx.Done() != nil {
		r.cancel.unwatch = context.AfterFunc(ctx, func() {
			e.change(func() {
				if r.serial == serial { // else it has been reused
					r.onContextEnded(ctx)
				}
			})
		})
	}
}

// onContextEnded withdraws the sends and receives that no peer knows of. Anything else would leave peers waiting, and
// fails the communicator unless it ends by itself. A collective that has missed its deadline first finds out who is late.
func (r *Request) onContextEnded(ctx context.Context) {
	e := r.comm.engine
	e.executor.runReady()
	switch {
	case r.serial == 0:
	case r.find((*task).isCollective) != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.monitor.handle(diag.Deadline{Request: (*watched)(r)})
	default:
		r.cancelNow()
	}
}

// expire acts on the end of a roll call.
func (r *Request) expire(culprit int, finding string) {
	c, t := r.comm, r.collective()
	if t != nil && c.engine.liveness.failForLoss() {
		return
	}
	if finding == "" || t == nil {
		r.cancelNow()
		return
	}
	if t.isPending() {
		finding = fmt.Sprintf("%s (key %q)", finding, t.call.Extra.Key)
	}
	t.record(culprit, fmt.Errorf("%w: %s", call.Cancelled(r.ctx, call.NoPeer), finding))
	c.failAll(call.TimedOut.Blame(culprit, "rank %d gave up its %s, as %s", c.Rank, t.name(), finding))
}

func (r *Request) cancelNow() {
	c, ctx, monitor := r.comm, r.ctx, &r.comm.engine.monitor
	switch t := r.find((*task).isCollective); {
	case c.status.halted:
	case t != nil && monitor.disputed(c):
		monitor.handle(diag.Conclude{Comm: monitored{c}}) // that is the cause to give
	case t != nil:
		t.failCancelled(ctx)
	default:
		for i := 0; i < len(r.tasks); i++ { //nolint:intrange // the loop changes the length
			if s := r.tasks[i].withdraw(); s != nil {
				s.failWithdrawn()
			}
		}
		if r.serial != 0 {
			r.allowGrace()
		}
	}
}

// allowGrace lets a cancelled request's messages go on for as long as they move, since otherwise they would be lost.
func (r *Request) allowGrace() {
	before := (*watched)(r).State()
	r.cancel.grace = r.comm.engine.later(cancelGrace, func() {
		switch now := (*watched)(r).State(); {
		case now.Serial != before.Serial:
		case now.Steps != before.Steps || now.Bytes != before.Bytes:
			r.allowGrace()
		default:
			r.find(func(*task) bool { return true }).failCancelled(r.ctx)
		}
	})
}

// withdraw takes back a send or receive if its peer knows nothing of it, and returns its step. That has yet to be ended.
func (t *task) withdraw() *step {
	if s := t.message(); s != nil && s.task.call.Phase() < call.Accepted && t.comm.engine.endpoint.Withdraw(&s.Request) {
		return s
	}
	return nil
}

// awaitsMessage reports whether a task is a receive or probe that has found none.
func (t *task) awaitsMessage() bool {
	s := t.message()
	return s != nil && s.Posted() && s.task.call.Phase() != call.Side
}

func (t *task) failCancelled(ctx context.Context) {
	peer := t.awaited()
	t.record(peer, call.Cancelled(ctx, peer))
	t.comm.failCancelled(ctx, t.title()+call.WaitingFor(peer))
}

func (c *Comm) failCancelled(ctx context.Context, what string) {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.failAll(call.TimedOut.Blame(c.Rank, "rank %d gave up its %s", c.Rank, what))
	} else {
		c.failAll(call.GaveUp.Blame(c.Rank, "rank %d cancelled its %s", c.Rank, what))
	}
}
