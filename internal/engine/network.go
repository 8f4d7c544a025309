package engine

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/transport"
)

// explainWithin is how long a broken link waits for word of the cause. The peer may only have closed it
// because of a third rank, and that is the one to name.
const explainWithin = 250 * time.Millisecond

// finishWithin is how long calls that do not need a lost rank may go on. It may merely have exited without Close
// after its part in the job's last collective.
const finishWithin = 500 * time.Millisecond

// lateLinkWithin is how long to wait for a link with a peer that has gone. It may have made one and sent on it just
// before; but its address may also have passed to something that never answers.
const lateLinkWithin = 3 * time.Second

// departure is what is known of a peer's end.
type departure struct {
	deaf     bool  // it reads no more, so its link is only to be drained
	lastCall bool  // a link with it is awaited for lateLinkWithin only
	ended    error // why there is no link, and will be none
	waiting  bool  // for word of the cause
	overdue  bool  // no word came
	cut      bool  // none came for so long that it cannot merely have closed
}

// Attach gives the engine its link to a peer.
func (e *Engine) Attach(rank int, link transport.Link) {
	e.lock()
	defer e.unlock()
	if e.fault != nil || e.peer(rank).ended != nil {
		linkio.Drop(link)
		return
	}
	e.attach(e.peer(rank), link)
	e.notice(e.peer(rank))
}

// Unreachable reports that no link to a peer could be made.
func (e *Engine) Unreachable(rank int, err error) {
	e.lock()
	defer e.unlock()
	if e.fault == nil && e.peer(rank).link == nil && e.peer(rank).ended == nil {
		e.peer(rank).ended = err
		e.notice(e.peer(rank))
	}
}

// Left reports that a peer has closed the world. What it sent can still be received.
func (e *Engine) Left(rank int) {
	e.lock()
	defer e.unlock()
	if e.fault != nil || e.loss != nil && e.loss.Culprit == rank {
		return
	}
	e.left[rank] = true
	if p := e.peers[rank]; p != nil {
		p.deaf = true
		e.attend(p)
	}
	e.doubtListeners()
	e.rouse()
}

// Lost reports that a rank has gone without closing its communicator, or else how it has been silent.
// That may be this rank, which others have given up on.
func (e *Engine) Lost(rank int, silence string) {
	e.lock()
	defer e.unlock()
	if e.loss != nil {
		return
	}
	loss := Notice{Culprit: rank, Class: Lost, Text: fmt.Sprintf("rank %d died, was cut off, or exited without calling Close", rank)}
	if silence != "" {
		loss.Text = fmt.Sprintf("rank %d %s, so it is stopped or cut off; if such pauses are meant, raise TUTTI_SILENCE", rank, silence)
	}
	e.loss = &loss
	if e.fault != nil || silence != "" {
		e.failForLoss()
		return
	}
	time.AfterFunc(finishWithin, func() { e.Failed(loss) })
	e.peer(rank).deaf = true
	for _, p := range e.peers {
		if p != nil && e.fault == nil {
			e.notice(p)
		}
	}
}

// failForLoss fails the world for the lost rank. It sends no notice, since every rank has been told.
func (e *Engine) failForLoss() { e.world.fail(e.loss.Culprit, e.loss.err(), nil) }

// Failed reports that another rank has found the world to have failed.
func (e *Engine) Failed(n Notice) {
	if n.Class == Died {
		e.Lost(n.Culprit, "")
		return
	}
	e.lock()
	defer e.unlock()
	e.world.fail(n.Culprit, n.err(), nil)
}

// notice acts on news of a peer that did not come through a driver.
func (e *Engine) notice(p *peer) {
	e.attend(p)
	e.rouse()
}

func (e *Engine) linkEnded(p *peer, err error) {
	linkio.Drop(p.link)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("its link has closed")
	}
	p.link, p.ended, p.deaf = nil, err, true
	if !e.left[p.rank] {
		// A listener does not mind a peer's closing, so it gives word of that more time to come.
		e.after(lateLinkWithin, p, &p.cut)
	}
	e.giveUpOn(p)
}

// giveUpOn fails whatever depends on a peer that has no link any more.
func (e *Engine) giveUpOn(p *peer) {
	if e.left[p.rank] && e.loss == nil {
		for gone := p.abandon(func(*action) bool { return true }); gone.head != nil; {
			if a := gone.pop(); a.task.collective {
				a.task.team.failNeeded(a.task, a.task.team.rankOf(p.rank))
			} else {
				e.failClosed(a, a.task.team.rankOf(p.rank))
			}
		}
		e.doubtListeners()
		return
	}
	switch {
	case p.anyAction() == nil && (!p.cut || e.listenerFor(p) == nil):
	case e.loss != nil:
		e.failForLoss()
	case p.overdue || p.cut:
		e.world.failAll(Notice{Culprit: p.rank, Class: Lost, Text: fmt.Sprintf(
			"rank %d is out of reach from rank %d: %v", p.rank, e.Rank, p.ended)})
	case !p.waiting:
		p.waiting = true
		e.after(explainWithin, p, &p.overdue)
	}
}

// after sets one of a peer's flags when a time has passed, and gives up on it again.
func (e *Engine) after(wait time.Duration, p *peer, flag *bool) {
	time.AfterFunc(wait, func() {
		heartbeat.CatchUp(func() bool { return false }) // word of the cause may be waiting for a processor
		e.locked(func() {
			*flag = true
			if e.fault == nil {
				e.notice(p)
			}
		})
	})
}
