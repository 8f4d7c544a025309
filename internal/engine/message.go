package engine

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
)

// This file has what is particular to the step of a point-to-point call.

func (s *step) bindMessage() (rank int) {
	c := &s.task.call
	s.Buf, s.Key, s.Stamp = c.Dst, p2p.MessageKey(s.task.comm.ID, c.Tag), p2p.Stamp{Fingerprint: c.Elem.ID}
	s.AnyTag, s.Synchronous = c.Tag == call.AnyTag, c.Mode == call.Synchronous
	if c.Kind == call.Send {
		s.Buf = c.Src
	}
	switch c.Phase() {
	case call.Held:
		h := c.Extra.Handoff
		s.Held = func() bool { return h.Phase == call.Held }
	case call.Offered:
		s.Direct = c.Kind == call.Send
	case call.Accepted:
		s.Offer = c.Extra.Handoff.Offer
	case call.Side:
		s.Key = s.Key.Side()
	}
	return c.Peer
}

func (s *step) startMessage(rank int) {
	t, c, endpoint := s.task, s.task.comm, s.task.comm.engine.endpoint
	job, closed := p2p.AnySource, false
	if rank != call.AnyPeer {
		job, closed = c.JobRank(rank), c.absences.closed[rank]
	}
	switch {
	case t.call.Kind == call.Send && !closed:
		s.send(rank)
	case t.call.Kind == call.Send:
		s.failClosed(rank)
	case s.cancelled():
		s.failWithdrawn()
	case endpoint.Probe(job, &s.Request):
	case t.call.Kind == call.TryProbe:
		t.reportNothing()
		s.Done()
	case closed:
		s.failClosed(rank)
	default:
		endpoint.Post(job, &s.Request)
		if rank == call.AnyPeer {
			c.engine.liveness.doubt(c)
		}
	}
}

// cancelled reports whether the step is the user's receive or probe, and its context has ended.
// That is seen here at once, since the goroutine that acts on it may come later than a message.
func (s *step) cancelled() bool {
	return s.task.request.ctx.Err() != nil && s.task.call.Phase() != call.Side
}

// fail ends a send, receive or probe that has had no effect, with an error that leaves its communicator usable.
func (s *step) fail(peer int, err error) {
	if t := s.task; !t.comm.status.halted {
		t.root.withdrawn = true
		t.record(peer, err)
		s.Done()
	}
}

func (s *step) failClosed(rank int) {
	s.fail(rank, fmt.Errorf("%w: rank %d has closed its communicator", call.ErrPeerLost, rank))
}

func (s *step) failWithdrawn() {
	t, peer := s.task, s.task.call.Peer
	if peer == call.AnyPeer {
		peer = call.NoPeer
	}
	err := call.Cancelled(t.request.ctx, peer)
	if t.call.Tag != call.AnyTag {
		err = fmt.Errorf("%w (tag %d)", err, t.call.Tag)
	}
	if t.request.fault == nil {
		t.request.cancel.withdrew = true
	}
	s.fail(peer, err)
}

func (s *step) matchMessage(v *p2p.Envelope) (take bool) {
	t, c := s.task, &s.task.call
	if s.cancelled() {
		s.failWithdrawn()
		return false
	}
	m, ok := t.report(v)
	if c.Kind != call.Recv {
		s.Done()
		return false
	}
	if v.Size == len(s.Buf) && v.Fingerprint == s.Fingerprint && c.Extra == nil {
		return true
	}
	from, tag, direct := t.comm.rankOf(v.Source), v.Key.Tag(), v.Direct() && c.Phase() == call.Offered
	var err error
	if !ok || m.Repads() && direct { // two devices copy with no host between them
		err = fmt.Errorf("%w: rank %d sent %s with tag %d, and the receive is for %s; use the same types, in the same order, at both ends",
			call.ErrMismatch, from, element.NameOf(v.Fingerprint), tag, c.Elem)
	} else {
		err = s.fit(from, tag, v.Size, m, direct)
	}
	if err != nil {
		t.record(from, err)
		s.Buf = nil
	}
	return true
}

// fit checks the length of a message against the buffer of its receive, which it makes first if that sizes itself.
func (s *step) fit(from, tag, size int, m element.Match, direct bool) error {
	t, c := s.task, &s.task.call
	inbox, offered := c.Extras().Inbox, c.Phase() == call.Offered
	switch needsMemory := inbox != nil || m.Repads() || offered && !direct; {
	case inbox == nil && m.Bytes > len(s.Buf):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d; receive into a longer one",
			call.ErrTruncated, from, m.Bytes, tag, len(s.Buf))
	case !c.Elem.Fills(m.Bytes):
		wholes := c.Elem.Name
		if c.Elem.Mixed {
			wholes = "the layout's entries"
		}
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is no whole number of %s; use the same type at both ends",
			call.ErrMismatch, from, size, tag, wholes)
	case needsMemory && !call.FitsInMemory(int64(max(size, m.Bytes))):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is more than this host's memory", call.ErrTruncated, from, size, tag)
	case inbox != nil:
		inbox.Reset(m.Bytes, false)
		s.Buf = inbox.Add(from, m.Bytes)
	case offered:
		h := c.Extra.Handoff
		h.Peer, h.Bytes, s.Direct = from, m.Bytes, direct
		if !direct {
			h.Copy = t.borrow(m.Bytes)
		}
		s.Buf = h.Copy
	}
	if m.Repads() {
		t.repad = repad{m, s.Buf, t.borrow(size)}
		s.Buf = t.repad.message
	}
	return nil
}

// A repad is a message that has the values of its receive with other padding, and so goes through working memory.
type repad struct {
	element.Match
	dst, message []byte
}

// report fills in a call's status, and returns whether the call's type matches that of a message.
func (t *task) report(v *p2p.Envelope) (element.Match, bool) {
	t.root.event.SeeMessage(v.Source, v.Key.Tag(), v.Size)
	c, m, ok := &t.call, element.Match{Bytes: v.Size}, true
	if v.Fingerprint != c.Elem.ID {
		m, ok = c.Elem.Match(v.Fingerprint, v.Size, c.Extras().Slice)
	}
	if c.Status != nil {
		*c.Status = call.Status{Rank: t.comm.rankOf(v.Source), Tag: v.Key.Tag(), Count: m.Bytes / c.Elem.Size, Bytes: v.Size}
	}
	if c.Extra != nil && c.Extra.Received != nil {
		*c.Extra.Received = m.Bytes
	}
	return m, ok
}

func (t *task) reportNothing() {
	if status := t.call.Status; status != nil {
		*status = call.Status{Rank: call.NoPeer, Tag: call.AnyTag, Missing: t.call.Peer != call.NoPeer}
	}
	if inbox := t.call.Extras().Inbox; inbox != nil {
		inbox.Reset(0, false)
	}
}
