package engine

import (
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/element"
)

// match checks that a message suits its receive. If not, the message is consumed and nothing is written.
func (e *Engine) match(p *peer, a *action, key uint64, size int, fingerprint uint32, o ordinal) {
	t := a.task
	a.peer, a.size = p, size
	if a.step != nil {
		switch {
		case fingerprint != a.fingerprint && !a.admits(fingerprint):
			t.onOtherFingerprint(a, fingerprint)
		case o.contradicts(t.ordinal):
			t.onDisorder(a, o)
		case a.role == fetches:
			t.post.fetch(a)
		case size != len(a.buf):
			t.onMismatch(a, a.fingerprint)
		}
		return
	}
	m, ok := t.report(p, key, size, fingerprint)
	if size == len(a.buf) && fingerprint == a.fingerprint && t.call.Extra == nil {
		return
	}
	from := t.team.rankOf(p.rank)
	if !ok || m.Repads() && t.call.is(meets) && t.runner.Met { // two devices copy with no host between them
		t.record(from, fmt.Errorf("%w: rank %d sent %s with tag %d, and the receive is for %s; use the same types, in the same order, at both ends",
			ErrMismatch, from, element.NameOf(fingerprint), tagOf(key), t.call.Elem))
		a.buf = nil
	} else if err := a.fit(from, tagOf(key), m); err != nil {
		t.record(from, err)
		a.buf = nil
	}
}

// fit checks the length of a message against the buffer of its receive, which it makes first if that sizes itself.
func (a *action) fit(from, tag int, m element.Match) error {
	t, c := a.task, &a.task.call
	inbox := c.Extras().Inbox
	switch needsMemory := inbox != nil || m.Repads() || c.is(meets) && !t.runner.Met; {
	case inbox == nil && m.Bytes > len(a.buf):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d; receive into a longer one",
			ErrTruncated, from, m.Bytes, tag, len(a.buf))
	case !c.Elem.Fills(m.Bytes):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is no whole number of %s; use the same type at both ends",
			ErrMismatch, from, a.size, tag, wholes(c.Elem))
	case needsMemory && !FitsInMemory(int64(max(a.size, m.Bytes))):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is more than this host's memory", ErrTruncated, from, a.size, tag)
	case inbox != nil:
		inbox.Reset(m.Bytes, false)
		a.buf = inbox.Add(from, m.Bytes)
	case c.is(meets):
		t.runner.onMatch(a, from, m.Bytes)
	}
	if m.Repads() {
		t.repad = repad{m, a.buf, t.borrow(a.size)}
		a.buf = t.repad.message
	}
	return nil
}

func wholes(t *element.Type) string {
	if t.Mixed {
		return "the layout's entries"
	}
	return t.Name
}

// A repad is a message that has the values of its receive with other padding, and so goes through working memory.
type repad struct {
	element.Match
	dst, message []byte
}

func (t *task) endRepad() {
	if !t.failed {
		t.repad.Repad(t.repad.dst, t.repad.message)
	}
	t.repad = repad{}
}

// FitsInMemory reports whether a length that another rank gave is fit to allocate.
func FitsInMemory(bytes int64) bool {
	const surely = 64 << 20
	return bytes >= 0 && (bytes <= surely || bytes <= min(sys.Memory(), math.MaxInt))
}

// TooMuch is the error for a length that does not fit in memory.
func TooMuch(bytes int64) error {
	return Invalid("%d bytes are coming, which this host cannot hold; send less at a time", bytes)
}

// report fills in a call's status, and returns whether the call's type matches that of a message.
func (t *task) report(from *peer, key uint64, size int, id uint32) (element.Match, bool) {
	if t.event != nil {
		t.event.seeMessage(from.rank, tagOf(key), size)
	}
	c, m, ok := &t.call, element.Match{Bytes: size}, true
	if id != c.Elem.ID {
		m, ok = c.Elem.Match(id, size, c.Extras().Slice)
	}
	if c.Status != nil {
		*c.Status = Status{Rank: t.team.rankOf(from.rank), Tag: tagOf(key), Count: m.Bytes / c.Elem.Size, Bytes: size}
	}
	if c.Extra != nil && c.Extra.Received != nil {
		*c.Extra.Received = m.Bytes
	}
	return m, ok
}

func (t *task) reportNothing() {
	if status := t.call.Status; status != nil {
		*status = Status{Rank: NoPeer, Tag: AnyTag, Missing: t.call.Peer != NoPeer}
	}
	if inbox := t.call.Extras().Inbox; inbox != nil {
		inbox.Reset(0, false)
	}
}
