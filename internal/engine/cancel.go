package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cancelGrace is how long a message that is already on its way may stand still once its request is cancelled.
const cancelGrace = 500 * time.Millisecond

// cancel ends a request whose context has ended. Sends and receives that no peer knows of are withdrawn.
// Anything else would leave peers waiting, and fails the communicator unless it ends by itself.
func (e *Engine) cancel(ctx context.Context, r *Request) {
	if r.pending == 0 {
		return
	}
	for _, t := range r.tasks {
		if t.plan != nil && t.left > 0 {
			e.failCancelled(ctx, t)
			return
		}
	}
	for _, t := range slices.Clone(r.tasks) {
		if peer := t.call.Peer; t.left > 0 && t.withdraw() {
			r.record(t, peer, whileWaiting(ctx, peer))
			e.finish(&t.actions[0])
		}
	}
	if r.pending > 0 {
		e.allowGrace(ctx, r)
	}
}

// allowGrace lets a cancelled request's messages go on for as long as they move, since otherwise they would be lost.
func (e *Engine) allowGrace(ctx context.Context, r *Request) {
	moved := r.bytesMoved()
	var grace *time.Timer
	grace = time.AfterFunc(cancelGrace, func() {
		e.lock()
		defer e.unlock()
		switch {
		case r.grace != grace:
		case r.bytesMoved() > moved:
			e.allowGrace(ctx, r)
		default:
			e.failCancelled(ctx, r.unfinished())
		}
	})
	r.grace = grace
}

func (r *Request) bytesMoved() (n int) {
	for _, t := range r.tasks {
		if t.plan == nil {
			n += t.actions[0].done
		}
	}
	return n
}

// withdraw takes back a send or receive if its peer knows nothing of it.
func (t *task) withdraw() bool {
	a := &t.actions[0]
	return t.plan == nil && (a.peer.posted.remove(a) || a.peer.unsent.remove(a) || a.peer.unsend(a))
}

// unfinished returns the first task that is not over, or the last one.
func (r *Request) unfinished() *task {
	for _, t := range r.tasks {
		if t.left > 0 {
			return t
		}
	}
	return r.tasks[len(r.tasks)-1]
}

func (e *Engine) failCancelled(ctx context.Context, t *task) {
	peer := t.awaited()
	t.request.record(t, peer, whileWaiting(ctx, peer))
	e.failAll(e.cancelNotice(ctx, t.call.name()+waitingFor(peer)))
}

// cancelUnstarted returns the fault of calls whose context had ended before they began.
func (e *Engine) cancelUnstarted(ctx context.Context, calls []Call) *Fault {
	if i := slices.IndexFunc(calls, func(c Call) bool { return c.Collective != 0 }); i >= 0 {
		e.failAll(e.cancelNotice(ctx, calls[i].name()))
	}
	return &Fault{Op: nameOf(calls), Peer: NoPeer, Err: whileWaiting(ctx, NoPeer)}
}

func (e *Engine) cancelNotice(ctx context.Context, what string) Notice {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Notice{Culprit: e.Rank, Class: TimedOut, Text: fmt.Sprintf("rank %d gave up its %s", e.Rank, what)}
	}
	return Notice{Culprit: e.Rank, Class: GaveUp, Text: fmt.Sprintf("rank %d cancelled its %s", e.Rank, what)}
}

func whileWaiting(ctx context.Context, peer int) error {
	err := fmt.Errorf("%w%s", ctx.Err(), waitingFor(peer))
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func waitingFor(peer int) string {
	if peer == NoPeer {
		return ""
	}
	return fmt.Sprintf(" while waiting for rank %d", peer)
}
