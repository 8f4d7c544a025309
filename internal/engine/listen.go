package engine

import "fmt"

// listeners are the receives, probes and watchers that are for any rank. They have no peer until a message comes.
// While there is one, every link is polled. They make no links, since senders do.
type listeners struct {
	listening queue
	listens   uint // how many there have been
	inDoubt   bool // some may be deserted
}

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
		e.addListener(a)
	}
}

func (e *Engine) addListener(a *action) {
	e.listening.push(a)
	// The first to be polled wins, so the peers take turns at that.
	e.listens++
	for i := range uint(len(e.linked)) {
		e.attend(e.linked[(e.listens+i)%uint(len(e.linked))])
	}
	e.inDoubt = e.inDoubt || a.task.team.othersClosed()
}

// doubtListeners has the driver see whether anybody is left to send to them.
func (e *Engine) doubtListeners() { e.inDoubt = e.listening.head != nil }

// failDeserted fails the listeners that no rank is left to send to, and reports whether there were any.
// It waits until this rank's messages to itself have arrived, since they may be what a listener is for.
func (e *Engine) failDeserted() bool {
	if e.fault != nil || e.ready.head != nil {
		return false
	}
	if self := e.peers[e.Rank]; self != nil && e.listening.head != nil {
		if unread, _ := self.link.Peek(1); len(unread) > 0 || self.hasOutput() {
			return false
		}
	}
	e.inDoubt = false
	var gone queue
	n := e.listening.takeAll(&gone, func(a *action) bool { return e.deserted(a.task.team) })
	for gone.head != nil {
		if a := gone.pop(); a.role == watches {
			a.task.team.failNeeded(a.task, (a.task.team.Rank+1)%a.task.team.Size)
		} else {
			e.failAction(a, NoPeer, fmt.Errorf("%w: every other rank has closed its communicator", ErrPeerLost))
		}
	}
	return n > 0
}

func (t *Team) othersClosed() bool {
	for rank, m := range t.members {
		if rank != t.Rank && !m.closed && !t.engine.left[m.job] {
			return false
		}
	}
	return t.Size > 1
}

// deserted reports whether all other members have closed, and all that they sent has arrived.
func (e *Engine) deserted(t *Team) bool {
	if !t.othersClosed() {
		return false
	}
	drained := true
	for rank, m := range t.members {
		if rank == t.Rank || m.closed {
			continue
		}
		if p := e.peer(int(m.job)); p.ended == nil {
			drained = false
			if p.link == nil {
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
