package engine

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
)

// sendBuffer accounts for a team's buffered sends. Each is copied, and sent by a request that nobody waits for.
type sendBuffer struct {
	room, used int // bytes
}

// roomFor returns how much of the send buffer a message takes. Empty ones count, so that their number is bounded.
func roomFor(message []byte) int { return max(len(message), 1) }

// SetSendBuffer waits for the buffered sends, and sets the room for later ones. It reports any that have failed.
func (t *Team) SetSendBuffer(ctx context.Context, bytes int) *Fault {
	if fault := t.awaitRequests(ctx, detach); fault != nil {
		return fault
	}
	t.engine.lock()
	t.room = bytes
	unsent := t.engine.takeUnsent(t, detach)
	t.engine.unlock()
	return t.report(unsent)
}

// checkRoom fails unless all the buffered sends of a valid group fit.
func (t *Team) checkRoom(calls []Call, plans []*plan) *Fault {
	need := 0
	for i := range calls {
		if c := &calls[i]; c.Mode == Buffered && c.Peer != NoPeer {
			if plans[i] != nil && plans[i].script != nil {
				c = plans[i].script.send()
			}
			need += roomFor(c.Src)
		}
	}
	if need == 0 || need <= t.room-t.used {
		return nil
	}
	return &Fault{Op: "send", Peer: NoPeer, Err: fmt.Errorf(
		"%w: it needs %d bytes, and %d of %d are free; call SetSendBuffer with more, which also waits for those in use",
		ErrNoRoom, need, max(t.room-t.used, 0), t.room)}
}

func (e *Engine) sendBuffered(t *task) {
	call := t.call
	call.Src, call.Mode = e.spare.buffer(len(call.Src)), Standard
	if t.runner != nil {
		t.runner.Copy = call.Src
	} else {
		copy(call.Src, t.call.Src)
	}
	t.team.used += roomFor(call.Src)
	r := &Request{team: t.team, pending: 1, buffered: true, copied: call.Src}
	e.enlist(r)
	e.startTask(r, &call, nil, ordinal{}, nil, sprint{})
}

// endBuffered frees the room of a buffered send, and keeps its fault for the next caller that can be told.
func (e *Engine) endBuffered(r *Request) {
	r.team.used -= roomFor(r.copied)
	if r.fault == nil {
		e.spare.putBuffer(r.copied)
	} else if e.unsent[r.team] == nil && !r.team.closed {
		e.unsent[r.team] = &Fault{Op: "buffered send", Peer: r.fault.Peer, Err: fmt.Errorf("a buffered message was not sent: %w", r.fault.Err)}
	}
	if t := r.team; t.inherited && t.requests == 0 {
		t.stop(NoPeer, ErrClosed)
	}
}

// takeUnsent returns, once, the fault of a buffered send that a wait of this kind is for.
func (e *Engine) takeUnsent(t *Team, kind Kind) *Fault {
	for team, fault := range e.unsent {
		if t.awaits(kind, team) {
			delete(e.unsent, team)
			if fault.Peer != NoPeer {
				fault.Peer = t.rankOf(team.JobRank(fault.Peer))
			}
			return fault
		}
	}
	return nil
}

// lingerForBuffered waits for the buffered sends until ctx ends, and reports any that have not gone.
func (t *Team) lingerForBuffered(ctx context.Context) *Fault {
	e := t.engine
	_, _ = t.do(ctx, waitFor(linger), nil) // not Do, since the program does not get this fault: what is left tells more
	e.lock()
	defer e.unlock()
	if unsent := e.takeUnsent(t, linger); unsent != nil || ctx.Err() == nil {
		return unsent
	}
	for _, r := range e.requests {
		if r.buffered && r.team.closesWith(t) {
			to := t.rankOf(r.team.JobRank(r.tasks[0].call.Peer))
			return &Fault{Peer: to, Err: fmt.Errorf("a buffered message was not received by rank %d in time: %w", to, ctx.Err())}
		}
	}
	return nil
}

// awaitRequests returns when the requests that this kind of wait is for are over.
func (t *Team) awaitRequests(ctx context.Context, kind Kind) *Fault {
	return t.Do(ctx, waitFor(kind), nil)
}

func waitFor(kind Kind) []Call { return []Call{{Kind: kind, Peer: AnyPeer, Elem: element.Byte}} }

// awaits reports whether this kind of wait on t takes in the requests of a team.
func (t *Team) awaits(kind Kind, team *Team) bool {
	return team == t || kind != detach && team.closesWith(t)
}

// awaitOthers ends such a wait, or leaves it to be looked at again when a request ends.
func (e *Engine) awaitOthers(a *action) {
	t, kind := a.task.team, a.task.call.Kind
	waits := false
	for i := 0; i < len(e.requests) && (t.requests > 1 || t == e.world) && !waits; i++ {
		r := e.requests[i]
		waits = t.awaits(kind, r.team) && r.buffered == (kind != finalize) && r.tasks[0].call.Kind < detach
		if waits {
			r.awaited = true // so that a stall is logged
		}
	}
	if waits {
		e.awaiting.push(a)
	} else {
		e.finish(a)
	}
}
