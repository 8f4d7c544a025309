package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	// explainWithin is how long a broken link waits to hear the cause. The peer may only have closed it because of
	// a third rank, and that is the one to name.
	explainWithin = 250 * time.Millisecond
	// finishWithin is how long calls that do not need a lost rank may go on. It may merely have exited without Close
	// after its part in the job's last collective.
	finishWithin = 500 * time.Millisecond
	// lateLinkWithin is how long to wait for a link with a peer that has gone. It may have made one and sent on it just
	// before; but its address may also have passed to something that never answers.
	lateLinkWithin = 3 * time.Second
)

// liveness knows which ranks of the job have left or are lost, and fails what waits for them once their links are drained.
// A rank that has left fails only the calls that need it. A lost rank, or a link that breaks with no cause, fails the world.
type liveness struct {
	engine  *Engine
	peers   []peerState
	loss    *call.Notice // of a lost rank, for which the world will soon fail
	doubted []*Comm      // whose wildcard receives may have nobody left to send to them
}

type peerState struct {
	dialed   bool
	left     bool // it has closed the world
	lastCall bool // a link with it is awaited for lateLinkWithin only
	broken   bool // its link has ended, or cannot be made
	waiting  bool // to hear the cause of that
	overdue  bool // no cause came
	cut      bool // none came for so long that it cannot merely have closed
}

func (l *liveness) connect(rank int) {
	e, p := l.engine, &l.peers[rank]
	if !p.dialed {
		p.dialed = true
		e.Network.Connect(rank)
	}
	if !p.lastCall && (p.left || l.loss != nil && l.loss.Culprit == rank) {
		p.lastCall = true
		e.later(lateLinkWithin, func() { e.endpoint.Unreachable(rank, errors.New("it has gone")) })
	}
}

func (l *liveness) onLeft(rank int) {
	if l.loss == nil || l.loss.Culprit != rank {
		l.peers[rank].left = true
		l.engine.endpoint.Gone(rank)
		l.doubtAll()
	}
}

func (l *liveness) onLost(rank int, silence string) {
	if l.loss != nil {
		return
	}
	e, loss := l.engine, call.Lost.Blame(rank, "rank %d died, was cut off, or exited without calling Close", rank)
	if silence != "" {
		loss = call.Lost.Blame(rank, "rank %d %s, so it is stopped or cut off; if such pauses are meant, raise TUTTI_SILENCE", rank, silence)
	}
	l.loss = &loss
	if e.stopped || silence != "" {
		l.failForLoss()
		return
	}
	e.later(finishWithin, func() { l.failForLoss() })
	e.endpoint.Gone(rank)
	for rank := range l.peers {
		l.recheck(rank)
	}
	e.driver.Wake()
}

// failForLoss fails the world if a rank is lost, and reports whether one is. It sends no notice, since every rank has been told.
func (l *liveness) failForLoss() bool {
	if l.loss != nil {
		l.engine.world.fail(l.loss.Culprit, l.loss.Err(), nil)
	}
	return l.loss != nil
}

func (l *liveness) recheck(rank int) {
	if _, err := l.engine.endpoint.Link(rank); err != nil {
		l.onBroken(rank, err)
	}
}

// onBroken fails whatever depends on a peer that has no link any more.
func (l *liveness) onBroken(rank int, err error) {
	e, p := l.engine, &l.peers[rank]
	if !p.broken && !p.left {
		// A wildcard receive does not mind a peer's closing, so it waits longer to hear of that.
		l.after(lateLinkWithin, rank, &p.cut)
	}
	first := !p.broken
	p.broken = true
	switch {
	case p.left && l.loss == nil:
		e.endpoint.Abandon(rank)
		if first {
			l.doubtAll()
		}
	case !e.endpoint.Needs(rank) && (!p.cut || !l.listensTo(rank)):
	case l.failForLoss():
	case p.overdue || p.cut:
		e.world.failAll(call.Lost.Blame(rank, "rank %d is out of reach from rank %d: %v", rank, e.Rank, err))
	case !p.waiting:
		p.waiting = true
		l.after(explainWithin, rank, &p.overdue)
	}
}

// after sets one of a peer's flags when a time has passed, and looks at the peer again.
func (l *liveness) after(wait time.Duration, rank int, flag *bool) {
	time.AfterFunc(wait, func() {
		heartbeat.CatchUp(func() bool { return false }) // the event with the cause may be waiting for a processor
		l.engine.change(func() {
			*flag = true
			l.recheck(rank)
		})
	})
}

// listensTo reports whether a wildcard receive is waiting that a rank might send to.
func (l *liveness) listensTo(rank int) bool {
	for context := range l.engine.endpoint.Listening {
		if l.engine.comms.byContext[context].rankOf(rank) != call.NoPeer {
			return true
		}
	}
	return false
}

// doubt has the driver see whether anybody is left to send to a communicator's wildcard receives.
func (l *liveness) doubt(c *Comm) {
	if !c.absences.doubted && l.engine.endpoint.Wildcards(c.context) && l.othersClosed(c) {
		c.absences.doubted, l.doubted = true, append(l.doubted, c)
	}
}

func (l *liveness) doubtAll() {
	for context := range l.engine.endpoint.Listening {
		l.doubt(l.engine.comms.byContext[context])
	}
}

func (l *liveness) othersClosed(c *Comm) bool {
	for rank, job := range c.Members {
		if rank != c.Rank && !l.peers[job].left && !c.absences.closed[rank] {
			return false
		}
	}
	return c.Size > 1
}

// failDeserted fails the wildcard receives that no rank is left to send to, and reports whether it has looked at any.
// It waits until this rank's messages to itself have arrived, since they may be what a receive is for.
func (l *liveness) failDeserted() bool {
	e := l.engine
	if len(l.doubted) == 0 || e.stopped || len(e.executor.ready) > 0 || !e.endpoint.SelfDrained() {
		return false
	}
	doubted := l.doubted
	l.doubted = nil
	for _, c := range doubted {
		c.absences.doubted = false
		if c.status.halted || !l.drained(c) {
			continue
		}
		for t := range c.tasks {
			for s := range t.allSteps {
				switch {
				case !s.Posted() || s.Peer() != p2p.AnySource:
					continue
				case s.Watch:
					t.failNeeding((c.Rank + 1) % c.Size)
				default:
					e.endpoint.Abort(&s.Request)
					s.fail(call.NoPeer, fmt.Errorf("%w: every other rank has closed its communicator", call.ErrPeerLost))
				}
				break
			}
		}
	}
	return true
}

// drained reports whether all has arrived that the other members of a communicator sent before they closed.
func (l *liveness) drained(c *Comm) bool {
	drained := true
	for rank, job := range c.Members {
		if linked, err := l.engine.endpoint.Link(int(job)); rank != c.Rank && !c.absences.closed[rank] && err == nil {
			drained = false
			if !linked {
				l.connect(int(job)) // it may have made a link, and sent on it, just before it left
			}
		}
	}
	return drained
}
