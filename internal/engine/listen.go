package engine

import "fmt"

// A listener is a receive or probe that takes a message from any rank. It has no peer until one comes.
// While there is one, every link is polled. It makes no links, since senders do.

func (e *Engine) listen(a *action) {
	var oldest *action
	var from *peer
	for _, p := range e.linked {
		early := p.early.find(func(early *action) bool { return a.wants(early.key) })
		if early != nil && (oldest == nil || early.order < oldest.order) {
			oldest, from = early, p
		}
	}
	switch {
	case from != nil:
		e.takeEarly(from, a)
	case a.task.call.Kind == TryProbe:
		a.task.reportNothing()
		e.finish(a)
	default:
		e.listening.push(a)
		for _, p := range e.linked {
			e.attend(p)
		}
		e.checkListener(a)
	}
}

// checkListeners fails those that no other rank is left to send to.
func (e *Engine) checkListeners() {
	for a := e.listening.head; a != nil && e.fault == nil; {
		next := a.next
		e.checkListener(a)
		a = next
	}
}

func (e *Engine) checkListener(a *action) {
	if e.fault == nil && a.task != nil && e.deserted(a.task.team) && e.listening.remove(a) {
		e.failAction(a, NoPeer, fmt.Errorf("%w: every other rank has closed its communicator", ErrPeerLost))
	}
}

// deserted reports whether all other members have closed, and all that they sent has arrived.
func (e *Engine) deserted(t *Team) bool {
	for rank, m := range t.members {
		if rank != t.Rank && !m.closed && !e.left[m.job] {
			return false
		}
	}
	drained := t.Size > 1
	for rank, m := range t.members {
		if rank == t.Rank || m.closed {
			continue
		}
		if p := e.peer(int(m.job)); p.ended == nil {
			if drained = false; p.link == nil {
				e.connect(p) // it may have made a link, and sent on it, just before it left
			}
		}
	}
	return drained
}

// listenerFor returns a listener that p might have sent to, or nil.
func (e *Engine) listenerFor(p *peer) *action {
	return e.listening.find(func(a *action) bool { return a.task.team.rankOf(p.rank) != NoPeer })
}
