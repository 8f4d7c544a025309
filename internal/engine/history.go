package engine

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

// A history holds a rank's last calls, so that it can say what it did when another finds fault with that.
type history struct {
	records [64]record
	count   uint
}

// A record is a send or receive, or one round of a collective. It keeps no buffer alive, and has no text until that is needed.
type record struct {
	team, seq    uint64
	plan         *plan // nil for a message
	elem         *element.Type
	name, agreed string // if a script or a routine has its own
	bytes        int
	peer, tag    int32
	fingerprint  uint32
	round        uint8
	kind         Kind
}

func (h *history) next() *record {
	h.count++
	return &h.records[h.count%uint(len(h.records))]
}

// latestFirst yields the records.
func (h *history) latestFirst(yield func(*record) bool) {
	for back := range min(h.count, uint(len(h.records))) {
		if !yield(&h.records[(h.count-back)%uint(len(h.records))]) {
			return
		}
	}
}

// The setters go field by field, since a literal would be built aside and then copied.

func (r *record) setMessage(t *Team, c *Call) {
	r.team, r.plan, r.elem, r.kind, r.peer, r.tag, r.bytes = t.id, nil, c.Elem, c.Kind, int32(c.Peer), int32(c.Tag), len(c.Dst)+len(c.Src)
}

func (r *record) setCollective(t *Team, seq uint64, c *Call, p *plan) {
	r.team, r.seq, r.plan, r.elem, r.name, r.agreed = t.id, seq, p, c.Elem, "", ""
	r.fingerprint, r.round, r.bytes = p.fingerprint, 0, len(c.Src)
	if c.Collective == sched.Broadcast || c.Collective == sched.Scatter || c.Collective == sched.SparseReduceScatter {
		r.bytes = len(c.Dst)
	}
}

// setRound describes the round that a collective's task is in.
func (r *record) setRound(t *task) {
	c, p := &t.call, t.plan
	if t.inRoutine() {
		c, p = &t.post.Call, t.post.plan
	} else if t.runner != nil {
		c, p = &t.runner.Call, t.runner.whole
	}
	r.setCollective(t.team, t.seq, c, p)
	r.fingerprint, r.round = t.fingerprint, uint8(t.round)
	if c.Extra != nil {
		r.name, r.agreed = c.Extra.Name, c.Extra.Agreed
	}
	if t.script != nil && t.script.agreed != "" {
		r.name, r.agreed = t.script.name, t.script.agreed
	} else if t.runner != nil && r.name == "" {
		r.agreed = t.runner.agreed
	}
}

func (r *record) String() string {
	if r.plan == nil {
		return r.describeMessage()
	}
	key := &r.plan.key
	what := nameOfCollective(key.collective, key.uneven)
	switch {
	case r.agreed != "" && r.name != "" && key.collective != sched.SparseExchange:
		return fmt.Sprintf("%s%s (at its %s)", r.name, r.agreed, what+r.arguments())
	case r.name != "" && key.collective != sched.SparseExchange:
		return r.name // its arguments are the library's
	case r.name != "":
		what = r.name
	}
	return what + r.arguments() + r.agreed
}

// arguments returns what the ranks of a collective must agree on.
func (r *record) arguments() (text string) {
	key := &r.plan.key
	switch {
	case key.collective == sched.Barrier:
	case key.uneven || key.collective == sched.SparseExchange:
		text = " of " + r.elem.Name
	default:
		text = fmt.Sprintf(" of %d %s", r.bytes/r.plan.elemSize/r.plan.perElement, r.elem)
	}
	if key.collective.Reduces() {
		text += " with " + key.op.String()
	}
	if key.collective.Rooted() {
		text += fmt.Sprintf(", root %d", key.root)
	}
	if key.algorithm != (sched.Algorithm{}) {
		text += ", using " + key.algorithm.String()
	}
	return text
}

func (r *record) describeMessage() string {
	peer, tag := fmt.Sprint("rank ", r.peer), fmt.Sprint("tag ", r.tag)
	if r.peer == AnyPeer {
		peer = "any rank"
	}
	if r.tag == AnyTag {
		tag = "any tag"
	}
	switch r.kind {
	case Send:
		return fmt.Sprintf("send of %d %s to %s, %s", r.bytes/r.elem.Size, r.elem, peer, tag)
	case Recv:
		return fmt.Sprintf("receive of %s from %s, %s", r.elem, peer, tag)
	}
	return fmt.Sprintf("probe for %s, %s", peer, tag)
}

// describe returns what a task is doing, with the lengths of its parts, which no record has.
func (t *task) describe() string {
	var r record
	c := &t.call
	if t.runner != nil {
		c = &t.runner.Call
	}
	switch {
	case t.collective:
		r.setRound(t)
	case c.Kind >= detach:
		return t.name()
	default:
		r.setMessage(t.team, c)
	}
	const most = 16
	var counts []int
	parts := c.sharedParts()
	for _, part := range parts[:min(len(parts), most)] {
		counts = append(counts, c.count(part))
	}
	switch {
	case len(parts) > most:
		return fmt.Sprintf("%s, in parts of %d and more", &r, counts)
	case len(parts) > 0:
		return fmt.Sprintf("%s, in parts of %d", &r, counts)
	}
	return r.String()
}

// lastCalls describes a rank's last few calls, the latest last, for a reader who is on one of its teams.
func (h *history) lastCalls(team uint64) (calls []string) {
	const few = 4
	var later *record
	for r := range h.latestFirst {
		if later != nil && r.plan != nil && later.plan != nil && r.team == later.team && r.seq == later.seq {
			continue // an earlier round
		}
		text := r.String()
		later = r
		if r.plan != nil {
			text = fmt.Sprintf("collective %d, %s", r.seq+1, text)
		}
		if r.team != team {
			text += ", on another communicator"
		}
		calls = append(calls, clipped(text))
		if len(calls) == few {
			break
		}
	}
	slices.Reverse(calls)
	return calls
}

// clipped keeps a description short enough for several to fit one piece of news, whatever the user's types are called.
func clipped(text string) string {
	const most = 180
	if len(text) > most {
		return text[:most] + "..."
	}
	return text
}
