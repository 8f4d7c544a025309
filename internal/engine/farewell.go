package engine

import "slices"

// ticksToBequeath is how long the Close of a team other than the world waits for buffered sends, and can tell their fate.
const ticksToBequeath = 4

// partEarly closes, to their members, the teams whose Close is still waiting for buffered sends. A member that waits for
// such a team, in a call or for buffered sends of its own, would otherwise never come to receive them.
func (e *Engine) partEarly() {
	for _, wait := range e.awaitingClose() {
		closing := wait.task.team
		if closing.parted && closing != e.world && !closing.finalizing && wait.task.request.stillTicks > ticksToBequeath {
			closing.bequeath(wait)
		}
		for _, t := range closing.closingWith() {
			if t.fault == nil && t.members != nil && !t.parted && !t.hasUnsent() {
				t.part()
			}
		}
	}
}

// awaitingClose returns the actions of those waits.
func (e *Engine) awaitingClose() (waits []*action) {
	for a := e.awaiting.head; a != nil; a = a.next {
		if a.task.call.Kind == linger {
			waits = append(waits, a)
		}
	}
	return waits
}

// bequeath ends the wait of a Close by giving the team's buffered sends to an heir, which closes with the world.
// Their receiver may first be waiting for this rank on another team.
func (t *Team) bequeath(wait *action) {
	e := t.engine
	sends := slices.DeleteFunc(slices.Clone(e.requests), func(r *Request) bool { return r.team != t || !r.buffered })
	if t.fault != nil || len(sends) != t.requests-1 {
		return
	}
	heir := e.newTeam(t.id, t.slot)
	heir.setMembers(t.members)
	heir.nextSeq, heir.parted, heir.inherited = t.nextSeq, true, true
	heir.requests, t.requests = len(sends), 1
	for _, r := range sends {
		r.team, r.tasks[0].team = heir, heir
	}
	e.awaiting.remove(wait)
	e.finish(wait)
}

// hasUnsent reports whether a farewell would overtake a message.
func (t *Team) hasUnsent() bool {
	return slices.ContainsFunc(t.members, func(m member) bool {
		p := t.engine.peers[m.job]
		return p != nil && p.unsent.find(func(a *action) bool { return a.task.team == t }) != nil
	})
}

// part makes the team take no more calls or messages, and says so.
func (t *Team) part() {
	e := t.engine
	e.publish(nil, t.sayFarewell()...)
	for _, r := range slices.Clone(e.requests) {
		for _, task := range slices.Clone(r.tasks) {
			if r.team == t && task.left > 0 && task.awaitsMessage() && task.withdraw() {
				e.failAction(&task.actions[0], NoPeer, ErrClosed)
			}
		}
	}
	t.onClosed(t.Rank, t.nextSeq)
	e.rouse()
}

// awaitsMessage reports whether a task is a receive or probe that has found none.
func (t *task) awaitsMessage() bool {
	if t.collective || t.call.Kind == Send || t.call.Kind >= detach || len(t.actions) == 0 || t.call.is(aside) {
		return false
	}
	e, a := t.team.engine, &t.actions[0]
	return a.in == &e.listening || a.in == &e.ready || a.peer != nil && a.in == &a.peer.posted
}

// sayFarewell tells the members that this rank has closed. Where there is a link, the word must follow the messages
// on it. The other members have been sent none, and are to be told by the news that it returns.
func (t *Team) sayFarewell() (farewells []News) {
	if t.parted {
		return nil
	}
	t.parted = true
	e := t.engine
	for first := 0; first < t.Size; first += 8 * MaxText {
		members := t.members[first:min(first+8*MaxText, t.Size)]
		unlinked, some := make([]byte, (len(members)+7)/8), false
		for i, m := range members {
			switch p := e.peers[m.job]; {
			case first+i == t.Rank || e.left[m.job]:
			case p != nil && p.link != nil: // also if it has closed, since it may be waiting to send what it has buffered
				t.sendFarewell(p, m)
			case !m.closed:
				unlinked[i/8] |= 1 << (i % 8)
				some = true
			}
		}
		if some {
			farewells = append(farewells, News{Kind: Closed, Team: t.id, Rank: e.Rank, Seq: t.nextSeq, First: first, Text: string(unlinked)})
		}
	}
	return farewells
}

func (t *Team) sendFarewell(p *peer, to member) {
	p.notices = append(p.notices, header{kind: frameClosed, key: teamKey(to.slot), size: t.nextSeq})
	t.engine.flush(p)
	t.engine.attend(p)
}
