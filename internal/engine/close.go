package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/transport"
)

const (
	// lingerFor bounds how long Close waits for sent messages to reach their peers.
	lingerFor = 10 * time.Second
	// escapeWithin does so for a Close that ends another goroutine's wait, perhaps for a peer that has stopped.
	// Peers that run empty their links as soon as they hear of it.
	escapeWithin = 600 * time.Millisecond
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
	return fault.and(t.close(ctx))
}

// Close stops the team and releases all it holds; the world releases the engine. Calls in progress fail; if peers were
// counting on one, the team fails on every rank. The fault reports sent messages that may not have arrived.
func (t *Team) Close() *Fault { return t.close(context.Background()) }

// close stops waiting for buffered sends when patience ends. Messages whose sends are over get their full time.
func (t *Team) close(patience context.Context) *Fault {
	e := t.engine
	unsent := t.lingerForBuffered(patience)
	t.settleBeforeClose()

	e.lock()
	if t.closed {
		e.unlock()
		return nil
	}
	if t.fault != nil && !t.reported && errors.Is(t.fault.Err, ErrMismatch) {
		unsent = unsent.and(t.fault) // or the program might never know that its results are wrong
	}
	for _, team := range t.closing() {
		if team.fault == nil && team.Unfenced.Load() > 0 {
			unsent = unsent.and(&Fault{Peer: NoPeer, Err: Invalid("accesses to a window have not been carried out; call Fence after them, on every rank")})
			break
		}
	}
	t.closed = true
	linger := lingerFor
	if slices.ContainsFunc(e.requests, func(r *Request) bool { return r.awaited }) {
		linger = escapeWithin
	}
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
	t.leave(t.fault)

	for _, news := range farewells {
		if e.Network.Publish(news) != nil {
			t.deliverFarewell(news)
		}
	}
	if t != e.world {
		return unsent
	}
	if err := e.release(patience, links, linger); err != nil {
		return unsent.and(&Fault{Peer: NoPeer, Err: err})
	}
	return unsent
}

// sayFarewell tells the members that this rank has closed. Where there is a link, the word must follow the messages
// on it. The other members have been sent none, and are to be told by the news that it returns.
func (t *Team) sayFarewell() (farewells []News) {
	e := t.engine
	for first := 0; first < t.Size; first += 8 * MaxText {
		members := t.members[first:min(first+8*MaxText, t.Size)]
		unlinked, some := make([]byte, (len(members)+7)/8), false
		for i, m := range members {
			switch p := e.peers[m.job]; {
			case first+i == t.Rank || m.closed || e.left[m.job]:
			case p != nil && p.link != nil:
				t.sendFarewell(p, m)
			default:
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

// deliverFarewell makes links to carry news of a close, when there is no service to do so.
func (t *Team) deliverFarewell(news News) {
	e := t.engine
	e.lock()
	defer e.unlock()
	for rank, m := range t.members {
		if e.fault == nil && news.meantFor(rank) {
			p := e.peer(int(m.job))
			e.connect(p)
			t.sendFarewell(p, m)
		}
	}
	e.rouse()
}

// closing returns the teams that close with t.
func (t *Team) closing() []*Team {
	if t == t.engine.world {
		return slices.Collect(maps.Values(t.engine.teams))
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
func (e *Engine) release(patience context.Context, links map[int]transport.Link, linger time.Duration) error {
	e.lock()
	lastWords := e.lastWords()
	e.unlock()
	e.Network.Leave(lastWords)
	err := closeLinks(links, linger)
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

func closeLinks(links map[int]transport.Link, linger time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), linger)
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
