package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/transport"
)

// Finalize closes the communicator once all its requests are over, or ctx has ended.
func (c *Comm) Finalize(ctx context.Context) (fault *call.Fault) {
	e, began, closed := c.engine, c.engine.tracer.Clock(), false
	e.driver.Locked(func() {
		closed = c.status.closed || e.world.status.closed
		if !closed {
			fault = (&drain{comm: c, all: c == e.world}).await(ctx, "finalize")
			e.tracer.Note(&c.Group, "finalize", began, call.NoPeer, 0, fault)
		}
	})
	c.report(fault)
	switch {
	case closed:
		return c.Close()
	case ctx == nil:
		return fault
	}
	return fault.And(c.close(ctx, false))
}

// Close stops the communicator and releases all it holds; the world releases the engine. Calls in progress fail; if peers
// were counting on one, the communicator fails on every rank. It first waits for the buffered sends.
// The fault reports calls that it has dropped, and sent messages that may not have arrived.
func (c *Comm) Close() *call.Fault { return c.close(context.Background(), c != c.engine.world) }

// close takes the lock. It stops waiting for buffered sends when ctx ends. Messages whose sends are over get their full time.
func (c *Comm) close(ctx context.Context, mayLeave bool) (lost *call.Fault) {
	e, again := c.engine, false
	e.driver.Locked(func() { lost = c.awaitBuffered(ctx, mayLeave) })
	c.awaitDisputes()
	var told chan struct{}
	e.driver.Locked(func() {
		again = c.status.closed
		if !again {
			lost = lost.And(c.unreported()).And(c.dropped())
			c.markClosed(mayLeave)
			e.driver.Settle()
		}
		told = c.status.told
	})
	if again {
		return nil
	}
	c.Err() // lets the others hear of a failure first
	if c != e.world {
		select {
		case <-told:
		case <-e.world.status.done:
		}
		return lost
	}
	if err := e.release(ctx); err != nil {
		return lost.And(&call.Fault{Peer: call.NoPeer, Err: err})
	}
	return lost
}

// closingWith returns the communicators that close with c.
func (c *Comm) closingWith() []*Comm {
	comms := &c.engine.comms
	if c != c.engine.world {
		return []*Comm{c}
	}
	// They are sorted so that errors name them in the order in which they were made, the world first.
	all := slices.AppendSeq(slices.Collect(maps.Values(comms.byContext)), maps.Keys(comms.unreported))
	slices.SortFunc(all, func(a, b *Comm) int { return cmp.Or(cmp.Compare(a.context, b.context), cmp.Compare(a.ID, b.ID)) })
	return slices.Compact(all)
}

// awaitBuffered waits for the buffered sends until ctx ends, and reports any that have not gone.
func (c *Comm) awaitBuffered(ctx context.Context, mayLeave bool) *call.Fault {
	if c.status.closed {
		return nil
	}
	d := &drain{comm: c, all: c == c.engine.world, buffered: true, closing: true, mayLeave: mayLeave}
	d.await(ctx, "") // what is left tells more than its fault
	for _, other := range d.comms() {
		if unsent := other.buffer.takeUnsent(other, c); unsent != nil {
			return unsent
		}
	}
	if ctx.Err() != nil {
		for r := range d.requests {
			to := c.rankOf(r.comm.JobRank(r.tasks[0].call.Peer))
			return &call.Fault{Peer: to, Err: fmt.Errorf("a buffered message was not received by rank %d in time: %w", to, ctx.Err())}
		}
	}
	return nil
}

// awaitDisputes gives a mismatch its last chance to show, since both sides' calls may have returned with no error. It takes the lock.
func (c *Comm) awaitDisputes() {
	const within = 300 * time.Millisecond
	e := c.engine
	var disputed []*Comm
	e.change(func() {
		e.catchUp()
		for _, other := range c.closingWith() {
			e.monitor.checkStraysOf(other)
			if e.monitor.disputed(other) {
				disputed = append(disputed, other)
			}
		}
	})
	end := time.Now().Add(within)
	for _, other := range disputed {
		select {
		case <-other.status.done:
		case <-time.After(time.Until(end)):
		}
		e.change(func() { e.monitor.handle(diag.Conclude{Comm: monitored{other}}) })
	}
}

// unreported returns what the program would otherwise never know to be wrong or lost. It logs other failures.
func (c *Comm) unreported() (lost *call.Fault) {
	e, unfenced := c.engine, false
	for _, other := range c.closingWith() {
		s := &other.status
		if s.fault != nil && !s.withWorld && !s.reported && errors.Is(s.fault.Err, call.ErrMismatch) {
			lost, s.reported = lost.And(&call.Fault{Peer: call.NoPeer, Err: s.fault.Err}), true
			if other == c {
				lost.Peer = s.fault.Peer
			}
		}
		e.warnings.onClose(other)
		delete(e.comms.unreported, other)
		unfenced = unfenced || s.fault == nil && !s.closed && other.Unfenced.Load() > 0
	}
	if unfenced {
		lost = lost.And(&call.Fault{Peer: call.NoPeer, Err: call.Invalid("accesses to a window have not been carried out; call Fence after them, on every rank")})
	}
	return lost
}

// dropped names the started calls that closing cuts short, apart from receives and probes that have no message.
// A blocking call returns an error of its own.
func (c *Comm) dropped() *call.Fault {
	const named = 3
	count, peer := 0, call.NoPeer
	var calls []string
	for _, other := range c.closingWith() {
		for t := range other.tasks {
			if !t.request.started || t.awaitsMessage() {
				continue
			}
			count++
			if count <= named {
				calls = append(calls, t.describe())
			}
			if count == 1 && other == c {
				peer = t.awaited()
			}
		}
	}
	if count == 0 {
		return nil
	}
	if count > named {
		calls = append(calls, fmt.Sprintf("%d more", count-named))
	}
	return &call.Fault{Peer: peer, Err: fmt.Errorf("%w, and has dropped started calls that were not over (%s); wait for them first, or call Finalize",
		call.ErrClosed, strings.Join(calls, "; "))}
}

// markClosed stops the communicator, or leaves it to linger for its buffered sends.
func (c *Comm) markClosed(mayLeave bool) {
	s := &c.status
	s.closed = true
	if s.halted {
		return
	}
	if mayLeave && s.leaving && c.count.programs == 0 && c.count.buffered > 0 {
		s.closeDone()
		s.lingering = true
		return
	}
	for _, other := range c.closingWith() {
		for t := range other.tasks {
			if t.withdraw() == nil { // a peer is counting on it
				c.fail(call.NoPeer, call.ErrClosed, new(call.Lost.Blame(c.Rank, "rank %d closed its communicator during %s", c.Rank, t.title())))
				return
			}
		}
	}
	c.fail(call.NoPeer, call.ErrClosed, nil)
	if c != c.engine.world && !s.leaving {
		c.sayClosed()
	}
}

// sayClosed tells the members that this rank has closed. Where there is a link, that must follow the messages on it.
// The other members have been sent none, and get a control event.
func (c *Comm) sayClosed() {
	e := c.engine
	c.status.leaving = true
	for first := 0; first < c.Size; first += 8 * MaxText {
		members := c.Members[first:min(first+8*MaxText, c.Size)]
		unlinked, some := make([]byte, (len(members)+7)/8), false
		for i, job := range members {
			switch rank := first + i; {
			case rank == c.Rank || e.liveness.peers[job].left:
			case e.endpoint.SayClosed(int(job), c.contexts[rank], c.nextSeq): // even one that has closed may be waiting to send what it has buffered
			case !c.absences.closed[rank]:
				unlinked[i/8] |= 1 << (i % 8)
				some = true
			}
		}
		if some {
			c.publish(ControlEvent{Kind: Closed, Comm: c.ID, Rank: e.Rank, Seq: c.nextSeq, First: first, For: unlinked})
		}
	}
	e.executor.runReady()
}

// release leaves the job, once the engine has stopped. It takes the lock.
func (e *Engine) release(ctx context.Context) error {
	e.driver.Lock()
	final, links := e.monitor.FinalReply(), e.links
	e.links = nil
	e.driver.Unlock()
	e.Network.Leave(ctx, ControlEvent{Kind: Diagnose, Rank: e.Rank, Reply: final})
	err := e.closeLinks(ctx, links)
	if e.AfterClose != nil {
		err = errors.Join(err, e.AfterClose(ctx))
	}
	e.background.Wait()
	e.driver.Close()
	return err
}

// closeLinks waits for what has been sent to reach the peers' hosts, for as long as a peer may be silent. It needs no lock.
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
