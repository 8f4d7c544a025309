package comm

import (
	"bytes"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
)

// A tuningCall is a program's plain collective, made safe to repeat: the program's memory can be put back as it was.
type tuningCall struct {
	Call
	written, saved [][]byte // what the call writes, and a copy of each from before the first call
	// restoreEach is set for a user's operation in place. Each result would otherwise be the next call's input,
	// which that operation may not be able to take.
	restoreEach bool
}

func newTuningCall(call Call, rank int) *tuningCall {
	t := &tuningCall{Call: call}
	c, extra := &t.call, call.call.Extras()
	if c.Writes(rank) {
		t.written = append(slices.Clone(extra.DstParts), c.Dst)
	}
	for _, part := range t.written {
		t.saved = append(t.saved, bytes.Clone(part))
	}
	if c.Collective.Sparse() { // the program's flag and inbox are left out of the call
		extra.Flag, c.Extra = nil, &extra
		if extra.Inbox != nil {
			extra.Inbox = &scratchInbox{elem: extra.Inbox.Elem()}
		}
	}
	overwritten := func(src []byte) bool { return element.Overlap(c.Dst, src) }
	t.restoreEach = c.Op.IsUser() && (overwritten(c.Src) || slices.ContainsFunc(extra.SrcParts, overwritten))
	return t
}

func (t *tuningCall) restore() {
	for i, part := range t.written {
		copy(part, t.saved[i])
	}
}

// A scratchInbox takes the messages of a sparse exchange that is being tuned, so that the program's inbox stays as it was.
type scratchInbox struct {
	elem *element.Type
	data []byte
}

func (in *scratchInbox) Elem() *element.Type { return in.elem }

func (in *scratchInbox) Self() []byte { return nil }

func (in *scratchInbox) Memory() []byte { return in.data[:cap(in.data)] }

func (in *scratchInbox) Reset(bytes int, _ bool) { in.data = slices.Grow(in.data[:0], bytes) }

func (in *scratchInbox) Add(_, bytes int) []byte {
	start := len(in.data)
	in.data = in.data[:start+bytes]
	return slices.Clip(in.data[start:])
}
