package engine

import (
	"context"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// A Network is the rest of the job, as an engine sees it. It answers through the methods of Engine in this file.
type Network interface {
	// Connect asks for a link to a peer, and does not wait for it. Attach or Unreachable follows.
	Connect(peer int)
	// Abort tells every other rank that the world has failed.
	Abort(call.Notice)
	// Publish gives every other rank an event. If that cannot be done, the world fails.
	Publish(ControlEvent)
	// Tell gives one rank an event. If that has left, this one hears its final event.
	Tell(rank int, event ControlEvent)
	// Leave makes no more links, and tells every other rank that this one has gone. It may wait until ctx ends.
	Leave(ctx context.Context, final ControlEvent)
}

// A ControlEvent is what one rank tells others apart from the links. Ranks outside its communicator ignore it.
type ControlEvent struct {
	Kind  EventKind
	Comm  uint64     `json:",omitempty"`
	Rank  int        // in the job: whom it is about
	Seq   uint64     `json:",omitempty"`
	Class call.Class `json:",omitempty"`
	Text  string     `json:",omitempty"` // only the first MaxText bytes are sure to arrive
	// For has a bit for each member from First on, which is set if the event is meant for that one. If it is nil, it is for all.
	For   []byte `json:",omitempty"`
	First int    `json:",omitempty"`

	Query *diag.Query `json:",omitempty"`
	Reply *diag.Reply `json:",omitempty"`
}

// An EventKind says what has happened.
type EventKind uint8

// The kinds of control event.
const (
	Refused  EventKind = iota + 1 // Rank found its arguments to collective Seq invalid
	Failed                        // the communicator has failed, because of Rank
	Closed                        // Rank has closed the communicator, before collective Seq
	Diagnose                      // Rank has a status query, or a reply to one
)

// MaxText bounds the length of a control event's Text and For.
const MaxText = 2 << 10

func (ev *ControlEvent) isFor(rank int) bool {
	bit := rank - ev.First
	return ev.For == nil || bit >= 0 && bit/8 < len(ev.For) && ev.For[bit/8]>>(bit%8)&1 != 0
}

// nothingToTell is closed from the start.
var nothingToTell = func() chan struct{} {
	told := make(chan struct{})
	close(told)
	return told
}()

// publish sends events to all ranks, after the engine's earlier ones, without holding up the engine.
func (c *Comm) publish(events ...ControlEvent) {
	if len(events) == 0 {
		return
	}
	e := c.engine
	earlier, told := e.told, make(chan struct{})
	e.told, c.status.told = told, told
	e.background.Go(func() {
		defer close(told)
		<-earlier
		for _, event := range events {
			e.Network.Publish(event)
		}
	})
}

// announce tells of the world's failure if there is a notice, and then drops the links. Earlier events no longer matter.
func (e *Engine) announce(notice *call.Notice, links map[int]transport.Link) {
	told := make(chan struct{})
	e.world.status.told = told
	e.background.Go(func() {
		if notice != nil {
			e.Network.Abort(*notice)
		}
		close(told)
		for _, link := range links {
			linkio.Drop(link)
		}
	})
}

// Attach gives the engine its link to a peer.
func (e *Engine) Attach(rank int, link transport.Link) {
	attached := false
	e.change(func() {
		e.endpoint.Attach(rank, link)
		attached = true
	})
	if !attached {
		linkio.Drop(link)
	}
}

// Unreachable reports that no link to a peer could be made.
func (e *Engine) Unreachable(rank int, err error) {
	e.change(func() { e.endpoint.Unreachable(rank, err) })
}

// Left reports that a peer has closed the world. What it sent can still be received.
func (e *Engine) Left(rank int) { e.change(func() { e.liveness.onLeft(rank) }) }

// Lost reports that a rank has gone without closing its communicator, or else how it has been silent.
// That may be this rank, which others have given up on.
func (e *Engine) Lost(rank int, silence string) {
	e.driver.Locked(func() { e.liveness.onLost(rank, silence) })
}

// Failed reports that another rank has found the world to have failed.
func (e *Engine) Failed(n call.Notice) {
	if n.Class == call.Died {
		e.Lost(n.Culprit, "")
		return
	}
	e.change(func() { e.world.fail(n.Culprit, n.Err(), nil) })
}

// Hear reports another rank's event. A query is answered even after the engine has stopped.
func (e *Engine) Hear(event ControlEvent) {
	if event.Kind == Diagnose {
		e.monitor.hear(diag.Message{From: event.Rank, Query: event.Query, Reply: event.Reply})
		return
	}
	e.change(func() {
		if c := e.comms.byID[event.Comm]; c != nil {
			c.hear(event)
		}
	})
}

func (c *Comm) hear(event ControlEvent) {
	if c.Members == nil {
		c.unheard = append(c.unheard, event)
		return
	}
	switch rank := c.rankOf(event.Rank); {
	case c.status.halted:
	case event.Kind == Failed:
		c.status.event = event
		c.fail(rank, call.Notice{Class: event.Class, Text: event.Text}.Err(), nil)
	case rank == call.NoPeer:
	case event.Kind == Refused:
		c.absences.onRefusal(c, refusal{rank: rank, seq: event.Seq, text: event.Text})
	case event.Kind == Closed && event.isFor(c.Rank):
		c.absences.onClosed(c, rank, event.Seq)
	}
}
