package engine

import (
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/element"
	"github.com/tutti/tutti/internal/sys"
)

// match checks that a message suits its receive. If not, the message is consumed and nothing is written.
func (e *Engine) match(p *peer, a *action, key uint64, size int, fingerprint uint32, o ordinal) {
	t := a.task
	if a.peer, a.size = p, size; a.step != nil {
		if fingerprint == a.fingerprint && o.contradicts(t.ordinal) {
			t.onDisorder(a, o)
		} else if a.role == fetches && fingerprint == a.fingerprint {
			t.post.fetch(a)
		} else if size != len(a.buf) || fingerprint != a.fingerprint {
			t.onMismatch(a, fingerprint)
		}
		return
	}
	t.report(p, key, size)
	if size == len(a.buf) && fingerprint == a.fingerprint && t.call.Extra == nil {
		return
	}
	from := t.team.rankOf(p.rank)
	if err := a.fit(from, tagOf(key), fingerprint); err != nil {
		t.record(from, err)
		a.buf = nil
	} else if t.call.is(meets) {
		t.runner.onMatch(a, from)
	}
}

// fit checks a message against the buffer of its receive, which it makes first if that sizes itself.
func (a *action) fit(from, tag int, sent uint32) error {
	c := &a.task.call
	inbox := c.Extras().Inbox
	switch {
	case sent != c.Elem.ID && sent != element.Byte.ID && c.Elem != element.Byte:
		return fmt.Errorf("%w: rank %d sent %s with tag %d, and the receive is for %s; use the same type, or layouts of it, at both ends",
			ErrMismatch, from, element.NameOf(sent), tag, c.Elem)
	case inbox == nil && a.size > len(a.buf):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d; receive into a longer one",
			ErrTruncated, from, a.size, tag, len(a.buf))
	case inbox == nil && (!c.is(meets) || a.task.runner.Met): // it needs no memory of its own
	case inbox != nil && a.size%c.Elem.Size != 0:
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is no whole number of %s; use the same type at both ends",
			ErrMismatch, from, a.size, tag, c.Elem)
	case !FitsInMemory(int64(a.size)):
		return fmt.Errorf("%w: rank %d sent %d bytes with tag %d, which is more than this host's memory", ErrTruncated, from, a.size, tag)
	case inbox != nil:
		inbox.Reset(a.size, false)
		a.buf = inbox.Add(from, a.size)
	}
	return nil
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

// report fills in a call's status.
func (t *task) report(from *peer, key uint64, size int) {
	if t.event != nil {
		t.event.seeMessage(from.rank, tagOf(key), size)
	}
	if status := t.call.Status; status != nil {
		*status = Status{Rank: t.team.rankOf(from.rank), Tag: tagOf(key), Count: size / t.call.Elem.Size, Bytes: size}
	}
	if extra := t.call.Extra; extra != nil && extra.Received != nil {
		*extra.Received = size
	}
}

func (t *task) reportNothing() {
	if status := t.call.Status; status != nil {
		*status = Status{Rank: NoPeer, Tag: AnyTag, Missing: t.call.Peer != NoPeer}
	}
	if inbox := t.call.Extras().Inbox; inbox != nil {
		inbox.Reset(0, false)
	}
}
