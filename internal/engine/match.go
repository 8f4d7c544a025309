package engine

// post gives a receive or probe the oldest message that it wants, or leaves it to wait for one.
// from is nil if any rank will do.
func (e *Engine) post(a *action, from *member) {
	if a.cancelled() {
		a.task.failWithdrawn(a.task.request.ctx)
		return
	}
	e.arrivals++
	a.order = e.arrivals
	if from == nil {
		e.listen(a)
		return
	}
	p := e.peer(int(from.job))
	a.peer = p
	switch {
	case e.takeEarly(p, a):
	case a.task.call.Kind == TryProbe:
		a.task.reportNothing()
		e.finish(a)
	case from.closed && a.step == nil:
		e.failClosed(a, a.task.call.Peer)
	default:
		p.posted.push(a)
		e.attend(p)
	}
}

// takeEarly serves a from the messages that have come from p, if it wants one.
func (e *Engine) takeEarly(p *peer, a *action) bool {
	if p.early.head == nil {
		return false
	}
	wanted := func(early *action) bool { return a.wants(early.key) }
	if a.probes() {
		early := p.early.find(wanted)
		if early != nil {
			e.answerProbe(p, a, early.key, early.size, early.fingerprint)
		}
		return early != nil
	}
	early := p.early.take(wanted)
	if early != nil {
		e.deliver(p, a, early)
		e.flush(p)
		e.attend(p)
	}
	return early != nil
}

// takePosted returns the receive that has waited longest for such a message from p, or nil.
// It answers the probes that are ahead of that, and tells a watcher.
func (e *Engine) takePosted(p *peer, key uint64, size int, fingerprint uint32) *action {
	wanted := func(a *action) bool { return a.wants(key) }
	for {
		q := &p.posted
		if listener := e.listening.find(wanted); listener != nil {
			if listener.role == watches {
				listener.task.post.see(p, size, fingerprint)
				return nil
			}
			if a := q.find(wanted); a == nil || listener.order < a.order {
				q = &e.listening
			}
		}
		switch a := q.take(wanted); {
		case a == nil:
			return nil
		case a.cancelled():
			a.task.failWithdrawn(a.task.request.ctx)
		case a.probes():
			e.answerProbe(p, a, key, size, fingerprint)
		default:
			return a
		}
	}
}

func (e *Engine) answerProbe(p *peer, a *action, key uint64, size int, id uint32) {
	a.task.report(p, key, size, id)
	e.finish(a)
}

// deliver hands a receive what has arrived of an early message, and redirects the rest to it.
func (e *Engine) deliver(p *peer, a, early *action) {
	defer e.spare.putEarly(early)
	met := early.frame == frameMeet && a.task.call.is(meets)
	if met {
		a.task.runner.Met, a.task.runner.offer = true, early.offer
	}
	e.match(p, a, early.key, early.size, early.fingerprint, early.ordinal)
	a.offer = early.offer
	if early.frame == frameStarved {
		p.starving--
	}
	switch early.frame {
	case frameLoan:
		a.note, early.note = early.note, a.note
		p.borrowing.push(a)
	case frameOffer, frameStarved, frameMeet:
		if met && !a.task.failed {
			p.answer(a, frameTaken)
		} else {
			p.answer(a, frameAccept)
		}
	default:
		p.owed += cost(early.size)
		a.absorb(early.buf[:early.done])
		if p.filling == early {
			p.filling = a
		} else {
			e.finish(a)
		}
	}
}

func (e *Engine) onMessage(p *peer, h header) *action {
	size := int(h.size)
	if a := e.takePosted(p, h.key, size, h.fingerprint); a != nil {
		e.match(p, a, h.key, size, h.fingerprint, h.ordinal)
		p.owed += cost(size)
		return a
	}
	if !e.isOpen(h.key) {
		return p.discard(size)
	}
	early := e.newEarly(h)
	early.buf = e.spare.buffer(size)
	p.early.push(early)
	return early
}

// onOffer takes an offer, with its note if it is a loan.
func (e *Engine) onOffer(p *peer, early *action) {
	p.offersSeen++
	early.offer, early.done = p.offersSeen, 0
	if early.frame == frameLoan {
		early.buf = nil
	}
	a := e.takePosted(p, early.key, early.size, early.fingerprint)
	if a == nil && !e.isOpen(early.key) {
		return // the sender learns that the team has ended
	}
	if early.frame == frameStarved {
		p.starving++
	}
	if a == nil {
		p.early.push(early)
	} else {
		e.deliver(p, a, early)
	}
}

// onPush returns where the data of an offer goes.
func (e *Engine) onPush(p *peer, h header) *action {
	meant := func(a *action) bool { return a.offer == h.key && a.size == int(h.size) && a.done == 0 }
	for _, q := range [...]*queue{&p.accepted, &p.answering} {
		if a := q.take(meant); a != nil {
			p.owed += cost(a.size)
			return a
		}
	}
	early := p.early.find(func(a *action) bool { return a.frame == frameStarved && meant(a) })
	if early == nil {
		return p.discard(int(h.size)) // its team has ended
	}
	p.starving--
	early.frame, early.offer, early.buf = frameMessage, 0, e.spare.buffer(early.size)
	return early
}

func (e *Engine) newEarly(h header) *action {
	early := e.spare.early()
	e.arrivals++
	early.frame, early.key, early.size, early.fingerprint, early.order = h.kind, h.key, int(h.size), h.fingerprint, e.arrivals
	early.ordinal = h.ordinal
	return early
}

// isOpen reports whether the team that a key belongs to may yet receive.
func (e *Engine) isOpen(key uint64) bool { return slotOf(key) == 0 || e.teams[slotOf(key)] != nil }

// dropEarly forgets what has come for teams that have ended.
func (e *Engine) dropEarly(p *peer) {
	var stale queue
	p.early.takeAll(&stale, func(early *action) bool { return !e.isOpen(early.key) })
	for stale.head != nil {
		switch early := stale.pop(); {
		case early.frame == frameStarved:
			p.starving--
		case early.frame != frameMessage:
		case p.filling == early:
			p.filling = p.discard(early.size)
		default:
			p.owed += cost(early.size)
		}
	}
}
