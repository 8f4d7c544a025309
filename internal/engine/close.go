package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/linkio"
	"github.com/tutti/tutti/transport"
)

const (
	// lingerFor bounds how long Close waits for sent messages to reach their peers.
	lingerFor = 10 * time.Second
	// announceWithin bounds how long a failed call waits for the other ranks to be told.
	announceWithin = 250 * time.Millisecond
)

// ending is how an engine stops.
type ending struct {
	fault      *Fault        // set once it has failed or closed; nothing runs after that
	loss       *Notice       // of a lost rank, for which it will soon fail
	announced  chan struct{} // closed once the other ranks have been told of the fault
	closed     bool
	background sync.WaitGroup
}

// failAll fails the communicator on every rank.
func (e *Engine) failAll(n Notice) { e.fail(n.Culprit, n.err(), &n) }

// fail stops the engine, tells the other ranks if there is a notice for them, and closes the links.
func (e *Engine) fail(culprit int, err error, notice *Notice) {
	if e.fault != nil {
		return
	}
	if culprit == e.Rank {
		culprit = NoPeer
	}
	e.stop(culprit, err)
	e.background.Go(func() {
		if notice != nil {
			e.Network.Abort(*notice)
		}
		close(e.announced)
		// Closed links tell the neighbours even if the notice cannot.
		e.lock()
		links := e.takeLinks()
		e.unlock()
		for _, link := range links {
			linkio.Drop(link)
		}
	})
}

// stop ends every request with an error.
func (e *Engine) stop(culprit int, err error) {
	e.fault = &Fault{Peer: culprit, Err: err}
	for len(e.requests) > 0 {
		r := e.requests[len(e.requests)-1]
		r.record(r.unfinished(), culprit, err)
		e.complete(r)
	}
	e.waiter.Wake()
	signal(e.poke)
}

// takeLinks returns the open links by rank, and lets go of all that a stopped engine holds.
func (e *Engine) takeLinks() map[int]transport.Link {
	links := map[int]transport.Link{}
	for _, p := range e.linked {
		if p.link != nil {
			links[p.rank] = p.link
		}
	}
	e.peers, e.linked, e.active, e.ready, e.spare = nil, nil, nil, queue{}, spares{}
	return links
}

// faultOf returns the fault of calls made on a stopped engine.
func (e *Engine) faultOf(calls []Call) *Fault {
	if e.closed {
		return &Fault{Op: nameOf(calls), Peer: NoPeer, Err: fmt.Errorf("%w; make calls before Close", ErrClosed)}
	}
	return &Fault{Op: nameOf(calls), Peer: e.fault.Peer, Err: e.fault.Err}
}

// leave releases the lock as a call returns. A program that gets an error is likely to exit at once,
// so the others are told the cause first; else they would blame this rank.
func (e *Engine) leave(fault *Fault) *Fault {
	stopped := e.fault != nil
	e.unlock()
	if stopped && fault != nil {
		e.awaitAnnouncement()
	}
	return fault
}

func (e *Engine) awaitAnnouncement() {
	select {
	case <-e.announced:
	case <-time.After(announceWithin):
	}
}

// Close stops the engine and releases all it holds. Calls in progress fail; if peers were counting on one,
// the communicator fails on every rank. The error reports sent messages that may not have arrived.
func (e *Engine) Close() error {
	e.lock()
	if e.closed {
		e.unlock()
		return nil
	}
	e.closed = true
	var links map[int]transport.Link
	if t := e.committed(); t != nil {
		e.fail(NoPeer, ErrClosed, &Notice{Culprit: e.Rank, Class: Lost, Text: fmt.Sprintf(
			"rank %d closed its communicator during %s", e.Rank, t.call.name())})
	} else if e.fault == nil {
		e.stop(NoPeer, ErrClosed)
		close(e.announced)
		links = e.takeLinks()
	}
	e.unlock()

	e.awaitAnnouncement()
	e.Network.Leave()
	err := closeLinks(links)
	e.background.Wait()
	e.bedroom.Lock()
	defer e.bedroom.Unlock()
	e.waiter.Close()
	return err
}

// committed withdraws what it can, and returns a call that a peer is counting on, or nil.
func (e *Engine) committed() *task {
	for _, r := range e.requests {
		if i := slices.IndexFunc(r.tasks, func(t *task) bool { return t.left > 0 && !t.withdraw() }); i >= 0 {
			return r.tasks[i]
		}
	}
	return nil
}

func closeLinks(links map[int]transport.Link) error {
	ctx, cancel := context.WithTimeout(context.Background(), lingerFor)
	defer cancel()
	results := make(chan error)
	for rank, link := range links {
		go func() {
			err := link.Close(ctx)
			if err != nil {
				err = fmt.Errorf("link to rank %d: %w", rank, err)
			}
			results <- err
		}()
	}
	var err error
	for range links {
		err = errors.Join(err, <-results)
	}
	return err
}
