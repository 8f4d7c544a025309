package engine

import (
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/diag"
	"github.com/tutti/tutti/internal/engine/p2p"
)

// onOtherFingerprint acts on a message from a rank that is in another collective.
func (t *task) onOtherFingerprint(s *step, fingerprint uint32) {
	if c, from := t.comm, s.step.Peer; t.signature.OtherLayout(fingerprint) { // the two calls would be described alike
		c.failAll(call.Mismatch.Blame(from,
			"in %s, %s, rank %d sends a layout of other types than rank %d receives; use the same types, in the same order, on all ranks",
			call.Nth(t.seq), t.title(), from, c.Rank))
	} else {
		c.engine.monitor.dispute(c, from, t.seq, t.round, fingerprint)
	}
}

// onOtherLength acts on a message of the right collective that is not as long as its step.
func (t *task) onOtherLength(s *step, size int) {
	if c, from := t.comm, s.step.Peer; t.plan.Uneven {
		c.failAll(call.Mismatch.Blame(from,
			"in %s, %s, rank %d sends %d elements to rank %d, which has a part of %d for them; make the lengths agree, or receive into an Inbox",
			call.Nth(t.seq), t.title(), from, t.plan.ElementsSent(size), c.Rank, t.plan.ElementsSent(len(s.Buf))))
	} else {
		c.engine.monitor.dispute(c, from, t.seq, t.round, s.Fingerprint)
	}
}

// onDisorder acts on a message of another persistent collective than the step's.
func (t *task) onDisorder(s *step, theirs p2p.Ordinal) {
	from := s.step.Peer
	t.comm.failAll(call.Mismatch.Blame(from,
		"collective %d, %s, is number %d of those alike that rank %d has prepared, and number %d on rank %d; "+
			"every rank must prepare its collectives in the same order, and start them in the same order",
		t.seq+1, t.root.describe(), uint8(t.ordinal), t.comm.Rank, uint8(theirs), from))
}

// checkStrays looks for unexpected messages that no receive will ever take, because their sender is in a different collective.
// earned is added to the budget for that.
func (m *monitor) checkStrays(earned int) {
	e := m.engine
	if e.endpoint.Backlog() == 0 || !m.strays.Allows(earned, e.endpoint.Backlog()+e.comms.requests.total()+len(e.comms.byContext)) {
		return
	}
	for _, c := range e.comms.byContext {
		m.checkStraysOf(c)
	}
}

func (m *monitor) checkStraysOf(c *Comm) {
	if c.status.halted || c.Members == nil {
		return
	}
	indexed := false
	for v := range m.engine.endpoint.Unexpected(c.context) {
		next := c.nextSeq
		if v.Key.Keyed() && c.keys != nil {
			next = c.keys.next
		}
		seq, round, ok := v.Key.Collective(next)
		from := c.rankOf(v.Source)
		if !ok || seq >= next || v.Key.Keyed() && c.keys == nil || from == call.NoPeer || c.absences.refused[seq] {
			continue
		}
		if !indexed {
			indexed = true
			for t := range c.tasks {
				if t.isCollective() {
					m.running[t.seq] = t.current()
				}
			}
		}
		if t := m.running[seq]; t == nil || round < t.round || round == t.round && !t.signature.MayAgree(v.Fingerprint) {
			m.dispute(c, from, seq, round, v.Fingerprint)
			break
		}
	}
	if len(m.running) > diag.ScansPerTick {
		m.running = map[uint64]*task{} // clearing costs what it has held
	}
	clear(m.running)
}
