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
// Anything else would leave peers waiting, and fails the team unless it ends by itself.
func (e *Engine) cancel(ctx context.Context, r *Request) {
	if r.team == nil {
		e.endStandIn(r)
	}
	if r.pending == 0 || r.team.fault != nil {
		return
	}
	if t := r.collective(); t != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e.callRoll(ctx, t)
	} else {
		e.cancelNow(ctx, r)
	}
}

// collective returns the first of a request's collectives that is not over, or nil.
func (r *Request) collective() *task {
	if i := slices.IndexFunc(r.tasks, func(t *task) bool { return t.collective && t.left > 0 }); i >= 0 {
		return r.tasks[i]
	}
	return nil
}

func (e *Engine) cancelNow(ctx context.Context, r *Request) {
	if t := r.collective(); t != nil {
		if r.team.disputed != nil {
			r.team.disputed.end() // that is the cause to give
		} else {
			t.failCancelled(ctx)
		}
		return
	}
	for _, t := range slices.Clone(r.tasks) {
		if t.left > 0 && t.withdraw() {
			t.failWithdrawn(ctx)
		}
	}
	if r.pending > 0 {
		e.allowGrace(ctx, r)
	}
}

// failWithdrawn ends a send, receive or probe that has been taken back for its context.
func (t *task) failWithdrawn(ctx context.Context) {
	peer := t.awaited()
	err := whileWaiting(ctx, peer)
	if t.call.Kind < detach && t.call.Tag != AnyTag {
		err = fmt.Errorf("%w (tag %d)", err, t.call.Tag)
	}
	if r := t.request; r.fault == nil {
		t.record(peer, err)
		r.fault.cancelled = true
	}
	t.team.engine.failAction(&t.actions[0], peer, err)
}

// cancelled reports whether a is the user's receive or probe, and its context has ended.
// That is seen here at once, while the goroutine that acts on it may come later than a message.
func (a *action) cancelled() bool {
	return a.step == nil && a.task.team.fault == nil && a.task.request.ctx.Err() != nil && !a.task.call.is(aside)
}

// allowGrace lets a cancelled request's messages go on for as long as they move, since otherwise they would be lost.
func (e *Engine) allowGrace(ctx context.Context, r *Request) {
	before := r.movement()
	var grace *time.Timer
	grace = e.later(cancelGrace, func() {
		switch {
		case r.grace != grace:
		case r.movement() != before:
			e.allowGrace(ctx, r)
		default:
			r.unfinished().failCancelled(ctx)
		}
	})
	r.grace = grace
}

// A movement changes whenever one of a request's messages moves or ends.
type movement struct{ pending, steps, bytes int }

func (r *Request) movement() movement {
	m := movement{pending: r.pending}
	for _, t := range r.tasks {
		if t.left == 0 {
			continue
		}
		m.steps += t.left + t.to + int(t.round)<<16
		if t.runner != nil {
			m.steps += int(t.runner.moves.Load()) << 16
		}
		for a := range t.allActions {
			m.bytes += a.done + a.beats
		}
	}
	return m
}

// withdraw takes back a send or receive if its peer knows nothing of it.
func (t *task) withdraw() bool {
	if t.collective || t.runner != nil && !t.runner.canWithdraw() {
		return false
	}
	e, a := t.team.engine, &t.actions[0]
	if p := a.peer; p != nil {
		return p.posted.remove(a) || p.unsent.remove(a) || p.unsend(a)
	}
	return e.listening.remove(a) || e.awaiting.remove(a) || e.ready.remove(a)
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

func (t *task) failCancelled(ctx context.Context) {
	peer := t.awaited()
	t.record(peer, whileWaiting(ctx, peer))
	t.team.failCancelled(ctx, t.name()+waitingFor(peer))
}

// cancelUnstarted returns the fault of calls whose context had ended before they began.
func (t *Team) cancelUnstarted(ctx context.Context, calls []Call) *Fault {
	if c := firstCollective(calls); c != nil {
		t.failCancelled(ctx, c.Name())
	}
	return t.fatal(&Fault{Op: nameOf(calls), Peer: NoPeer, Err: whileWaiting(ctx, NoPeer)})
}

func (t *Team) failCancelled(ctx context.Context, what string) {
	notice := Notice{Culprit: t.Rank, Class: GaveUp, Text: fmt.Sprintf("rank %d cancelled its %s", t.Rank, what)}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		notice.Class, notice.Text = TimedOut, fmt.Sprintf("rank %d gave up its %s", t.Rank, what)
	}
	t.failAll(notice)
}

func whileWaiting(ctx context.Context, peer int) error {
	err := fmt.Errorf("%w%s", ctx.Err(), waitingFor(peer))
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, foreign{cause})
	}
	return err
}

func waitingFor(peer int) string {
	if peer == NoPeer {
		return ""
	}
	return fmt.Sprintf(" while waiting for rank %d", peer)
}
