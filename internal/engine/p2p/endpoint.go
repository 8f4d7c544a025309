// Package p2p moves one rank's messages: it matches them with receives, and runs the eager and rendezvous protocols and
// flow control over links. It knows nothing of calls or communicators, and has no timers. It starts no goroutine, and takes no lock.
package p2p

import (
	"iter"
	"slices"

	"github.com/tutti/tutti/internal/base/pool"
	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// maxTurnsAhead bounds how much [Endpoint.ReadAhead] takes from one link.
const maxTurnsAhead = 256

// Config describes an endpoint's place in its job.
type Config struct {
	Rank, Size int
	// Near reports whether the link to a rank goes through memory.
	Near           func(rank int) bool
	Oversubscribed bool
	OneProcess     bool // all ranks are goroutines of this process
}

// A Host is the engine, as its endpoint sees it. Ranks are those of the job.
type Host interface {
	// Connect is called, perhaps many times, while requests wait for a link. Attach or Unreachable must follow.
	Connect(rank int)
	// Broken says that a link has ended or cannot be made. It is called again whenever a request comes to need that link.
	Broken(rank int, err error)
	// Closed says that a rank has closed a context before collective seq, and that all its messages in that have arrived, or been offered.
	Closed(rank int, context uint32, seq uint64)
	// Resume is called between frames. It may start the requests that finished ones were holding up.
	Resume()
	// Spin waits a little for something from a rank, and reports whether it came.
	Spin(from Source, rank int) bool
	// Context returns this rank's id for a communicator, if that is open.
	Context(comm uint64) (context uint32, open bool)
	// NoArena says why this rank cannot use a rank's arena, which may be its own. That costs only speed.
	NoArena(rank int, err error)
}

// A Source is something to poll.
type Source = interface {
	// Arrived reports whether there is something to read, or an error.
	Arrived() bool
}

// An Endpoint is one rank's end of all its links. Messages between two ranks are matched in the order in which they were sent.
// Work is done only within its methods, so somebody must call Poll while it is not Idle.
type Endpoint struct {
	Config
	host        Host
	eagerLimit  int
	peers       []*peer // by rank; nil until first used
	gone        []bool  // by rank
	linked      []*peer // those that have had a link
	active      []*peer // those with something to write, or expected to send something
	matcher     matcher
	batch       batch
	multicaster multicaster
	paces       paces
	inFlight    int // the most that any link wants
	granted     int // credit beyond the first windows
	spare       pool.Of[message]
	buffers     *pool.Buffers

	wildcardTurn    uint
	newLink         bool // one has been made since the last look for silent peers
	goroutineDriven bool // some link is, or has been
}

// New returns an endpoint with no links and no contexts. It takes the memory of unexpected messages from buffers.
func New(cfg Config, host Host, buffers *pool.Buffers) *Endpoint {
	return &Endpoint{
		Config: cfg, host: host, buffers: buffers, eagerLimit: EagerLimit(cfg.Size),
		peers: make([]*peer, cfg.Size), gone: make([]bool, cfg.Size), multicaster: newMulticaster(&cfg),
	}
}

func (e *Endpoint) peer(rank int) *peer {
	if p := e.peers[rank]; p != nil {
		return p
	}
	p := &peer{endpoint: e, rank: rank, credit: newCredit(windowFor(e.Size)), deaf: e.gone[rank], in: inbound{unasked: map[uint64]*message{}}}
	p.conn.near, e.peers[rank] = e.Near(rank), p
	if rank == e.Rank {
		e.Attach(rank, heaplink.Loop())
	} else if p.conn.near {
		p.conn.paces = &e.paces
	}
	return p
}

// Attach gives the endpoint its link to a rank, which between hosts is a [linkio.Remote].
func (e *Endpoint) Attach(rank int, link transport.Link) {
	p := e.peer(rank)
	if p.err != nil {
		linkio.Drop(link)
		return
	}
	if remote, ok := link.(*linkio.Remote); ok {
		link, p.flight.roundTrip, p.bulk.remote, p.bulk.link = remote.Link, remote.RoundTrip, remote, remote.Bulk
		p.bulk.holder, _ = remote.Bulk.(linkio.Holder)
	}
	p.conn.link, p.heard, p.goroutineDriven = link, true, link.Pumped()
	e.linked, e.newLink, e.goroutineDriven = append(e.linked, p), true, e.goroutineDriven || p.goroutineDriven
	p.conn.holder, _ = link.(linkio.Holder)
	e.inFlight = max(e.inFlight, p.flight.wanted())
	p.offerArena()
	p.attend()
}

// Unreachable says that no link to a rank will be made, unless there is one already.
func (e *Endpoint) Unreachable(rank int, err error) {
	if p := e.peer(rank); p.conn.link == nil && p.err == nil {
		p.err = err
		p.attend()
	}
}

// Gone says that a rank reads no more. What it has sent can still be received.
func (e *Endpoint) Gone(rank int) {
	e.gone[rank] = true
	e.multicaster.forget(rank)
	if p := e.peers[rank]; p != nil {
		p.deaf = true
		p.attend()
	}
}

// Link reports whether there is a link to a rank now, and why there will be none.
func (e *Endpoint) Link(rank int) (linked bool, err error) {
	if p := e.peers[rank]; p != nil {
		return p.conn.link != nil, p.err
	}
	return false, nil
}

// Needs reports whether any request, other than a wildcard, is waiting for a rank.
func (e *Endpoint) Needs(rank int) bool { return e.peers[rank] != nil && e.peers[rank].requests > 0 }

// Close drops all requests and messages, and returns the open links by rank. The endpoint must not be given new work.
func (e *Endpoint) Close() map[int]transport.Link {
	links := map[int]transport.Link{}
	for _, p := range e.linked {
		if p.conn.link != nil {
			links[p.rank] = p.link()
		}
		if p.arena != nil {
			p.arena.Close()
		}
	}
	if w := e.multicaster.arena; w != nil {
		w.Close()
	}
	*e = *New(e.Config, e.host, e.buffers)
	return links
}

// OpenContext has messages for a context id kept from now on. Those for one that is not open are dropped.
func (e *Endpoint) OpenContext(context uint32) { e.matcher.open(context) }

// CloseContext drops the unexpected messages of a context whose requests are all over.
func (e *Endpoint) CloseContext(context uint32) {
	for _, m := range e.matcher.close(context) {
		p := e.peers[m.Source]
		p.discard(m)
		p.attend()
	}
}

// SayClosed tells a rank that this one has closed that rank's context, after the messages that have begun.
// It reports whether there was a link to say that on.
func (e *Endpoint) SayClosed(rank int, context uint32, seq uint64) bool {
	linked, _ := e.Link(rank)
	if linked {
		e.signal(rank, header{kind: frameClosed, key: Key(0).In(context), size: seq})
	}
	return linked
}

// Ping asks a rank for a sign of life or, with pong, gives it one.
func (e *Endpoint) Ping(rank int, pong bool) {
	if pong {
		e.signal(rank, header{kind: frameCredit})
	} else {
		e.signal(rank, header{kind: framePing})
	}
}

func (e *Endpoint) signal(rank int, h header) {
	out := &e.peer(rank).out
	out.control = append(out.control, h)
	e.Flush(rank)
}

// Flush writes what can be written to a rank.
func (e *Endpoint) Flush(rank int) {
	p := e.peer(rank)
	p.flush()
	p.attend()
}

// Withdraw takes back a request that no peer knows of, and reports whether it was one.
func (e *Endpoint) Withdraw(r *Request) bool {
	if p := r.peer; p != nil && p.conn.unsend(r) {
		p.credit.refund(len(r.Buf))
	} else if !r.Posted() && !r.Queued() {
		return false
	}
	e.Abort(r)
	return true
}

// Abort ends a request wherever it is, if it is under way. Its owner hears no more, and its peer is not told.
func (e *Endpoint) Abort(r *Request) {
	if r.Posted() {
		e.unpost(r)
	} else if r.peer != nil {
		r.peer.abort(r)
	}
}

// Abandon aborts all requests that are waiting for a rank, and tells their owners.
func (e *Endpoint) Abandon(rank int) {
	p := e.peers[rank]
	for _, r := range p.pending() {
		if r.peer == p {
			e.Abort(r)
			r.Owner.Orphaned(rank)
		}
	}
}

// Poll moves what requests are waiting for, as far as it can without blocking, and reports whether anything moved.
func (e *Endpoint) Poll() (moved bool) {
	for _, p := range e.active { // those that are added meanwhile wait for the next pass
		moved = p.poll() || moved
	}
	e.prune()
	return moved
}

// prune drops from the active list the peers that no longer need polling.
func (e *Endpoint) prune() {
	kept := 0
	for i, p := range e.active {
		p.active = p.needsPolling()
		if p.active {
			if kept != i {
				e.active[kept] = p
			}
			kept++
		}
	}
	e.active = e.active[:kept]
}

// ReadAhead reads the links on which nothing is expected, so that peers that send ahead are not held up.
func (e *Endpoint) ReadAhead() (moved bool) {
	for _, p := range e.linked {
		for turn := 0; turn < maxTurnsAhead && !p.expectsInput() && p.receive(true); turn++ {
			moved = true
			p.attend()
		}
	}
	return moved
}

// Idle reports whether Poll has no link to look at.
func (e *Endpoint) Idle() bool {
	if len(e.active) > 0 {
		e.prune()
	}
	return len(e.active) == 0
}

// Pollable reports whether Poll has links to look at, and none of them needs goroutines to move its bytes.
func (e *Endpoint) Pollable() bool {
	return len(e.active) > 0 && (!e.goroutineDriven || !slices.ContainsFunc(e.active, func(p *peer) bool { return p.goroutineDriven }))
}

// Remote reports whether Poll has a link to another host to look at.
func (e *Endpoint) Remote() bool {
	return e.inFlight > 0 && slices.ContainsFunc(e.active, func(p *peer) bool { return p.flight.roundTrip > 0 })
}

// Watch arranges for w to wake when a link is ready.
func (e *Endpoint) Watch(w *transport.Waiter) {
	for _, p := range e.linked {
		if p.conn.link != nil {
			p.conn.link.Watch(w, !p.deaf && (p.conn.writing() || p.hasFrame() || p.bulkIsFree()) && !p.conn.draining)
			p.watchBulk(w)
			if p.arena != nil && !p.arena.Sleep() || p.conn.draining && !p.deaf && !p.conn.unsent() {
				w.Wake()
			}
		}
	}
	if slices.ContainsFunc(e.active, func(p *peer) bool { return p.unreported }) {
		w.Wake()
	}
}

// Silent yields the other ranks from which nothing has come since it was last called, and whether there is a link to each.
// One with no link does not count while links to others are being made.
func (e *Endpoint) Silent(yield func(rank int, linked bool) bool) {
	newLink := e.newLink
	e.newLink = false
	for rank, p := range e.peers {
		if p == nil || rank == e.Rank || p.err != nil {
			continue
		}
		silent := !p.heard && (p.conn.link != nil || !newLink)
		p.heard = false
		if silent && !yield(rank, p.conn.link != nil) {
			return
		}
	}
}

// SelfDrained reports whether all that this rank has sent to itself has arrived.
func (e *Endpoint) SelfDrained() bool {
	self := e.peers[e.Rank]
	if self == nil {
		return true
	}
	unread, _ := self.conn.link.Peek(1)
	return len(unread) == 0 && !self.hasOutput()
}

// Wildcards reports whether a context has receives from any source waiting.
func (e *Endpoint) Wildcards(context uint32) bool {
	if e.matcher.wildcard.posts() == 0 {
		return false
	}
	box := e.matcher.contexts[context]
	return box != nil && box.wildcards > 0
}

// Listening yields the contexts that have such receives.
func (e *Endpoint) Listening(yield func(context uint32) bool) {
	for box := range e.matcher.listening.All {
		if !yield(box.context) {
			return
		}
	}
}

// Backlog returns the number of unexpected messages.
func (e *Endpoint) Backlog() int { return e.matcher.messages }

// Unexpected yields the unexpected messages of a context, oldest first.
func (e *Endpoint) Unexpected(context uint32) iter.Seq[*Envelope] {
	return func(yield func(*Envelope) bool) {
		for m := range e.matcher.contexts[context].unexpected.All {
			if !yield(&m.Envelope) {
				return
			}
		}
	}
}
