package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/link/linkio"
)

// announceWithin bounds how long a failed call waits for the other ranks to be told.
const announceWithin = 250 * time.Millisecond

// Abort fails the team on every rank.
func (t *Team) Abort(cause error) {
	if errors.Is(cause, ErrKilled) {
		t.engine.die()
		return
	}
	notice := Notice{Culprit: t.Rank, Class: GaveUp, Text: fmt.Sprintf("rank %d aborted it", t.Rank)}
	err := notice.err()
	if cause != nil {
		notice.Text, err = fmt.Sprintf("%s: %v", notice.Text, cause), fmt.Errorf("%w: %w", err, cause)
	}
	t.engine.locked(func() { t.fail(t.Rank, err, &notice) })
	t.Err()
}

// ErrKilled as the cause of an Abort makes the other ranks take this one for dead. It is for package commtest.
var ErrKilled = errors.New("this rank has been killed")

func (e *Engine) die() {
	e.lock()
	e.world.fail(NoPeer, fmt.Errorf("%w: %w", ErrAborted, ErrKilled), &Notice{Culprit: e.Rank, Class: Died})
	e.unlock()
	e.world.Err()
	_ = e.world.Close() // what it had yet to send dies with it
}

// Revoke fails the world for a recovery, unless it has failed already, and returns the ranks that are known to be lost.
func (e *Engine) Revoke() (lost []int, fault *Fault) {
	e.lock()
	if e.world.closed {
		defer e.unlock()
		return nil, e.world.faultOf("shrink")
	}
	if e.loss != nil {
		lost = []int{e.loss.Culprit}
		e.failForLoss()
	}
	e.world.failAll(Notice{Culprit: e.Rank, Class: GaveUp, Text: fmt.Sprintf("rank %d has called Shrink, and waits for the others to", e.Rank)})
	e.unlock()
	e.world.Err()
	return lost, nil
}

// failAll fails the team on every rank.
func (t *Team) failAll(n Notice) { t.fail(n.Culprit, n.err(), &n) }

// fail stops the team, and tells the other ranks if there is a notice for them. The world takes the engine with it.
func (t *Team) fail(culprit int, err error, notice *Notice) {
	e := t.engine
	if t.fault != nil {
		return
	}
	if culprit == t.Rank {
		culprit = NoPeer
	}
	t.stop(culprit, err)
	t.warnOfFailure(notice != nil && notice.Class == Mismatch)
	switch {
	case t == e.world:
		e.background.Go(func() { e.announce(notice) })
	case notice != nil:
		t.failure = News{Kind: Failed, Team: t.id, Rank: t.JobRank(notice.Culprit), Class: notice.Class, Text: notice.Text}
		e.publish(t.announced, t.failure)
	default:
		close(t.announced)
	}
}

// announce tells the other ranks of the world's failure. Closed links tell the neighbours even if the notice cannot.
func (e *Engine) announce(notice *Notice) {
	if notice != nil {
		e.Network.Abort(*notice)
	}
	close(e.world.announced)
	e.lock()
	links := e.takeLinks()
	e.unlock()
	for _, link := range links {
		linkio.Drop(link)
	}
}

// stop gives a team its fault, after which none of its actions finishes. The world's requests end at once,
// since nothing runs again. Another team's end in bury, when no action is in anybody's hands.
func (t *Team) stop(culprit int, err error) {
	e := t.engine
	if t.fault != nil {
		return
	}
	if err != ErrClosed { //nolint:errorlint // An Abort may have it as its cause, and that is a failure.
		err = failure{err, err}
	}
	t.fault = &Fault{Peer: culprit, Err: err}
	close(t.stopped)
	if t != e.world {
		if e.fault == nil {
			e.dead = append(e.dead, t)
		}
		return
	}
	e.fault = t.fault
	e.ticker.Stop()
	for _, other := range e.teams {
		if other.members != nil {
			other.endWithJob()
		}
	}
	for _, s := range e.openSurveys {
		s.end()
	}
	for len(e.requests) > 0 {
		e.completeFailed(e.requests[len(e.requests)-1])
	}
	e.dead = nil
	e.waiter.Wake()
	signal(e.poke)
}

// endWithJob gives a team the world's fault.
func (t *Team) endWithJob() {
	if t.fault != nil {
		return
	}
	world := t.engine.world
	t.fault = &Fault{Peer: t.rankOf(world.fault.Peer), Err: world.fault.Err}
	if !world.closed {
		t.fault.Err = fmt.Errorf("in the whole job, where this is rank %d: %w", world.Rank, t.fault.Err)
	}
	t.announced = world.announced
	close(t.stopped)
}

func (e *Engine) completeFailed(r *Request) {
	for _, t := range r.tasks {
		for a := range t.allActions {
			a.endLoan()
		}
	}
	if r.fault == nil {
		r.fault = &Fault{Op: r.unfinished().name(), Peer: r.team.fault.Peer, Err: r.team.fault.Err}
	}
	r.fault = r.team.fatal(r.fault)
	e.complete(r)
}

// bury takes all trace of stopped teams out of the engine, and ends their requests. The links carry on.
func (e *Engine) bury() {
	busy := false
	for e.dead != nil {
		busy = e.clearDead() || busy // which may find a peer gone, and so stop more teams
	}
	if busy {
		for _, r := range slices.Clone(e.requests) {
			if r.team.fault != nil && r.pending > 0 {
				e.completeFailed(r)
			}
		}
	}
	e.rouse()
}

// clearDead reports whether any of the teams has requests.
func (e *Engine) clearDead() (busy bool) {
	for _, t := range e.dead {
		if e.teams[t.slot] == t { // or else its heir has the slot
			delete(e.teams, t.slot)
		}
		if !t.closed && !t.reported && errors.Is(t.fault.Err, ErrFailed) && len(e.failed) < maxWarnings {
			e.failed[t] = true
		}
		t.plans, t.recents, busy = planCache{}, recents{}, busy || t.requests > 0
	}
	e.dead = nil
	ofDead := func(a *action) bool { return a.task.team.fault != nil }
	if busy {
		for _, q := range [...]*queue{&e.ready, &e.listening, &e.awaiting} {
			q.takeAll(&queue{}, ofDead)
		}
	}
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		if busy {
			p.abandon(ofDead)
		}
		e.dropEarly(p)
		e.attend(p)
	}
	return busy
}

// faultOf returns the fault of an operation on a team that has stopped or is closing.
func (t *Team) faultOf(op string) *Fault {
	if t.fault == nil || (t.closed || t.engine.world.closed) && !errors.Is(t.fault.Err, ErrKilled) {
		return &Fault{Op: op, Peer: NoPeer, Err: fmt.Errorf("%w; make calls before Close", ErrClosed)}
	}
	return &Fault{Op: op, Peer: t.fault.Peer, Err: t.fault.Err}
}

// report passes on the fault of a call that is returning, without the lock. A program that gets an error is likely to exit
// at once, so the others are told the cause first; else they would blame this rank.
func (t *Team) report(fault *Fault) *Fault {
	if fault == nil {
		return nil
	}
	e := t.engine
	e.lock()
	stopped, announced := t.fault != nil, t.announced
	if errors.Is(fault.Err, ErrFailed) {
		t.reported, e.world.reported = true, e.world.reported || t.announced == e.world.announced
		delete(e.failed, t)
	}
	e.unlock()
	if stopped {
		select {
		case <-announced:
		case <-time.After(announceWithin):
		}
		e.awaitWarnings()
	}
	if e.OnError != nil && !errors.Is(fault.Err, ErrClosed) {
		e.OnError()
	}
	return fault
}
