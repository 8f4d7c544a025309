package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/transport"
)

// Finalize closes the team once all its requests are over, or ctx has ended.
func (t *Team) Finalize(ctx context.Context) *Fault {
	t.engine.lock()
	closed := t.closed || t.engine.world.closed
	t.engine.unlock()
	if closed {
		return t.Close()
	}
	fault := t.awaitRequests(ctx, finalize)
	if ctx == nil {
		return fault
	}
	t.engine.locked(func() { t.finalizing = true })
	return fault.and(t.close(ctx))
}

// Close stops the team and releases all it holds; the world releases the engine. Calls in progress fail; if peers were
// counting on one, the team fails on every rank. It first waits for the buffered sends.
// The fault reports calls that it has dropped, and sent messages that may not have arrived.
func (t *Team) Close() *Fault { return t.close(context.Background()) }

// close stops waiting for buffered sends when patience ends. Messages whose sends are over get their full time.
func (t *Team) close(patience context.Context) *Fault {
	e := t.engine
	lost := t.lingerForBuffered(patience)
	t.settleBeforeClose()

	e.lock()
	if t.closed {
		e.unlock()
		return nil
	}
	lost = lost.and(t.unfinishedAtClose())
	t.closed = true
	var links map[int]transport.Link
	var farewells []News
	if task := t.committed(); task != nil {
		t.fail(NoPeer, ErrClosed, &Notice{Culprit: t.Rank, Class: Lost, Text: fmt.Sprintf(
			"rank %d closed its communicator during %s", t.Rank, task.name())})
	} else if t.fault == nil {
		t.stop(NoPeer, ErrClosed)
		close(t.announced)
		if t == e.world {
			links = e.takeLinks()
		} else {
			farewells = t.sayFarewell()
		}
	}
	e.unlock()
	t.Err() // lets the others hear of a failure first
	for _, news := range farewells {
		e.Network.Publish(news)
	}
	if t != e.world {
		return lost
	}
	if err := e.release(patience, links); err != nil {
		return lost.and(&Fault{Peer: NoPeer, Err: err})
	}
	return lost
}

// unfinishedAtClose returns what the program would otherwise never know to be wrong or lost. It logs other failures.
func (t *Team) unfinishedAtClose() (lost *Fault) {
	unfenced := false
	for _, team := range t.closingWith() {
		if team.failedByItself() && !team.reported && errors.Is(team.fault.Err, ErrMismatch) {
			lost, team.reported = lost.and(&Fault{Peer: NoPeer, Err: team.fault.Err}), true
			if team == t {
				lost.Peer = t.fault.Peer
			}
		}
		team.warnOfUnclaimed()
		delete(t.engine.failed, team)
		unfenced = unfenced || team.fault == nil && team.Unfenced.Load() > 0
	}
	if unfenced {
		lost = lost.and(&Fault{Peer: NoPeer, Err: Invalid("accesses to a window have not been carried out; call Fence after them, on every rank")})
	}
	return lost.and(t.dropped())
}

// dropped names the started calls that closing cuts short, apart from receives and probes that have no message.
// A blocking call returns an error of its own.
func (t *Team) dropped() *Fault {
	const named = 3
	e, count, peer := t.engine, 0, NoPeer
	var calls []string
	for i := 0; i < len(e.requests) && (t.requests > 0 || t == e.world); i++ {
		r := e.requests[i]
		for _, task := range r.tasks {
			if !r.started || !r.team.closesWith(t) || task.left == 0 || task.awaitsMessage() {
				continue
			}
			count++
			if count <= named {
				calls = append(calls, task.describe())
			}
			if count == 1 && r.team == t {
				peer = task.awaited()
			}
		}
	}
	if count == 0 {
		return nil
	}
	if count > named {
		calls = append(calls, fmt.Sprintf("%d more", count-named))
	}
	return &Fault{Peer: peer, Err: fmt.Errorf("%w, and has dropped started calls that were not over (%s); wait for them first, or call Finalize",
		ErrClosed, strings.Join(calls, "; "))}
}

// closingWith returns the teams that close with t.
func (t *Team) closingWith() []*Team {
	if t == t.engine.world {
		return slices.AppendSeq(slices.Collect(maps.Values(t.engine.teams)), maps.Keys(t.engine.failed))
	}
	return []*Team{t}
}

// closesWith reports whether closing other closes t.
func (t *Team) closesWith(other *Team) bool { return t == other || other == t.engine.world }

// committed withdraws what it can of all that closes with the team, and returns a call that a peer is counting on, or nil.
func (t *Team) committed() *task {
	if t.requests == 0 && t != t.engine.world {
		return nil
	}
	for _, r := range t.engine.requests {
		if !r.team.closesWith(t) {
			continue
		}
		if i := slices.IndexFunc(r.tasks, func(t *task) bool { return t.left > 0 && !t.withdraw() }); i >= 0 {
			return r.tasks[i]
		}
	}
	return nil
}

// takeLinks returns the open links by rank, and lets go of all that a stopped engine holds.
func (e *Engine) takeLinks() map[int]transport.Link {
	links := map[int]transport.Link{}
	for _, p := range e.linked {
		if p.link != nil {
			links[p.rank] = p.link
		}
		p.endBorrowing()
	}
	e.borrower.Close()
	e.peers, e.linked, e.active, e.spare = nil, nil, nil, spares{}
	e.ready, e.listening, e.awaiting = queue{}, queue{}, queue{}
	return links
}

// release leaves the job, once the engine has stopped.
func (e *Engine) release(patience context.Context, links map[int]transport.Link) error {
	e.lock()
	lastWords := e.lastWords()
	e.unlock()
	e.Network.Leave(patience, lastWords)
	err := e.closeLinks(patience, links)
	if e.AfterClose != nil {
		err = errors.Join(err, e.AfterClose(patience))
	}
	e.background.Wait()
	e.Lender.Close()
	e.bedroom.Lock()
	defer e.bedroom.Unlock()
	e.waiter.Close()
	return err
}

// closeLinks waits for what has been sent to reach the peers' hosts, for as long as a peer may be silent.
func (e *Engine) closeLinks(ctx context.Context, links map[int]transport.Link) error {
	if e.Silence > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), e.Silence)
		defer cancel()
	}
	results := make(chan error)
	for rank, link := range links {
		go func() {
			if e.Stall > 0 {
				defer time.AfterFunc(e.Stall, func() {
					e.Log.Warn("Close is waiting for sent messages to reach a rank", zap.Int("waitingFor", rank))
				}).Stop()
			}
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
