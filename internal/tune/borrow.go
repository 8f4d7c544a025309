package tune

import (
	"bytes"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
)

// Borrow has the stopwatch time a caller's plain collective, and returns what puts the buffers back as they were.
func (s *Stopwatch) Borrow(call engine.Call) (restore func()) {
	var written [][]byte
	extra := call.Extras()
	if call.Writes(s.team.Rank) {
		written = append(slices.Clone(extra.DstParts), call.Dst)
	}
	saved := make([][]byte, len(written))
	for i, part := range written {
		saved[i] = bytes.Clone(part)
	}
	restore = func() {
		for i, part := range written {
			copy(part, saved[i])
		}
	}
	if call.Collective.Sparse() {
		extra.Flag, call.Extra = nil, &extra
		if extra.Inbox != nil {
			extra.Inbox = &scrapInbox{elem: extra.Inbox.Elem()}
		}
	}
	// In place, each result would be the next call's input, which a user's operation may not be able to take.
	overwritten := func(src []byte) bool { return element.Overlap(call.Dst, src) }
	s.Call = call
	if call.Op.IsUser() && (overwritten(call.Src) || slices.ContainsFunc(extra.SrcParts, overwritten)) {
		s.reset = restore
	}
	return restore
}

// A scrapInbox stands in for the caller's.
type scrapInbox struct {
	elem *element.Type
	data []byte
}

func (in *scrapInbox) Elem() *element.Type { return in.elem }

func (in *scrapInbox) Self() []byte { return nil }

func (in *scrapInbox) Memory() []byte { return in.data[:cap(in.data)] }

func (in *scrapInbox) Reset(bytes int, _ bool) { in.data = slices.Grow(in.data[:0], bytes) }

func (in *scrapInbox) Add(_, bytes int) []byte {
	start := len(in.data)
	in.data = in.data[:start+bytes]
	return slices.Clip(in.data[start:])
}
