package diag

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/sched"
)

// A Recorder is a flight recorder: it holds a rank's last calls, so that the rank can say what it did when another asks.
type Recorder struct {
	records [64]Record
	count   uint
}

// A Record is a send or receive, or one round of a collective. It keeps no buffer alive, and has no text until that is needed.
// Its setters go field by field, since a literal would be built aside and then copied.
type Record struct {
	comm, seq    uint64
	plan         *plan.Plan // nil for a message
	elem         *element.Type
	name, agreed string // if an operation has its own
	key          string // stale unless seq is that of a keyed collective
	bytes        int
	peer, tag    int32
	fingerprint  uint32
	slices       uint32 // of a list, and stale otherwise
	lengths      uint32 // likewise, their hash
	round        uint8
	kind         call.Kind
}

// Next returns the record to overwrite.
func (f *Recorder) Next() *Record {
	f.count++
	return &f.records[f.count%uint(len(f.records))]
}

func (f *Recorder) latestFirst(yield func(*Record) bool) {
	for back := range min(f.count, uint(len(f.records))) {
		if !yield(&f.records[(f.count-back)%uint(len(f.records))]) {
			return
		}
	}
}

// SetMessage describes a send, receive or probe on the communicator with that ID.
func (r *Record) SetMessage(comm uint64, c *call.Call) {
	r.comm, r.plan, r.elem, r.kind, r.peer, r.tag, r.bytes = comm, nil, c.Elem, c.Kind, int32(c.Peer), int32(c.Tag), len(c.Dst)+len(c.Src)
}

// SetCollective describes a plain collective.
func (r *Record) SetCollective(comm, seq uint64, c *call.Call, p *plan.Plan) {
	r.comm, r.seq, r.plan, r.elem, r.name, r.agreed = comm, seq, p, c.Elem, "", ""
	r.fingerprint, r.round, r.bytes = p.Fingerprint, 0, len(c.Src)
	if c.Collective == sched.Broadcast || c.Collective == sched.Scatter || c.Collective == sched.SparseReduceScatter {
		r.bytes = len(c.Dst)
	}
}

// SetRound makes that one round of a call with a name of its own, or with more that the ranks must agree on.
func (r *Record) SetRound(round, fingerprint uint32, name, agreed string) {
	r.round, r.fingerprint, r.name, r.agreed = uint8(round), fingerprint, name, agreed
}

// SetList describes the list of a collective, which may be nil.
func (r *Record) SetList(l *call.List) {
	if l != nil {
		r.slices, r.lengths = uint32(l.Len()), l.Hash
	}
}

// SetKey gives the key of a keyed collective.
func (r *Record) SetKey(key string) { r.key = key }

func (r *Record) String() string {
	switch {
	case r.plan == nil:
		return r.describeMessage()
	case r.seq&call.KeyedSeq != 0:
		return fmt.Sprintf("%s, key %q", r.describeCollective(), r.key)
	}
	return r.describeCollective()
}

func (r *Record) describeCollective() string {
	what := call.NameOfCollective(r.plan.Collective, r.plan.Uneven)
	switch {
	case r.name == "":
	case r.plan.Collective == sched.SparseExchange:
		what = r.name
	case r.agreed != "":
		return fmt.Sprintf("%s%s (at its %s)", r.name, r.agreed, what+r.arguments())
	default:
		return r.name // its arguments are the library's
	}
	return what + r.arguments() + r.agreed
}

// arguments returns what the ranks of a collective must agree on.
func (r *Record) arguments() (text string) {
	p := r.plan
	switch {
	case p.Collective == sched.Barrier:
	case p.Uneven || p.Collective == sched.SparseExchange:
		text = " of " + r.elem.Name
	case p.Listed:
		text = fmt.Sprintf(" of %d %s in %d slices (lengths hash to %08x)", p.Elements(p.Bytes()), r.elem, r.slices, r.lengths)
	default:
		text = fmt.Sprintf(" of %d %s", p.Elements(r.bytes), r.elem)
	}
	if p.Collective.Reduces() {
		text += " with " + p.Op.String()
	}
	if p.Collective.Rooted() {
		text += fmt.Sprintf(", root %d", p.Root)
	}
	if p.Algorithm != (sched.Algorithm{}) {
		text += ", using " + p.Algorithm.String()
	}
	return text
}

func (r *Record) describeMessage() string {
	peer, tag := fmt.Sprint("rank ", r.peer), fmt.Sprint("tag ", r.tag)
	if r.peer == call.AnyPeer {
		peer = "any rank"
	}
	if r.tag == call.AnyTag {
		tag = "any tag"
	}
	switch r.kind {
	case call.Send:
		return fmt.Sprintf("send of %d %s to %s, %s", r.bytes/r.elem.Size, r.elem, peer, tag)
	case call.Recv:
		return fmt.Sprintf("receive of %s from %s, %s", r.elem, peer, tag)
	}
	return fmt.Sprintf("probe for %s, %s", peer, tag)
}

// Describe is String with the lengths of the call's parts, which no record holds.
func (r *Record) Describe(c *call.Call) string {
	const most = 16
	var counts []int
	parts := c.SharedParts()
	for _, part := range parts[:min(len(parts), most)] {
		counts = append(counts, c.Count(part))
	}
	switch {
	case len(parts) > most:
		return fmt.Sprintf("%s, in parts of %d and more", r, counts)
	case len(parts) > 0:
		return fmt.Sprintf("%s, in parts of %d", r, counts)
	}
	return r.String()
}

func (r *Record) asRound() Round {
	return Round{Position{r.comm, r.seq, uint32(r.round), r.fingerprint}, clipped(r.String())}
}

// lastCalls describes the last few calls, the latest last, for a reader who is on the communicator with that ID.
func (f *Recorder) lastCalls(comm uint64) (calls []string) {
	const few = 4
	var later *Record
	for r := range f.latestFirst {
		if later != nil && r.plan != nil && later.plan != nil && r.comm == later.comm && r.seq == later.seq {
			continue // an earlier round
		}
		text := r.String()
		if r.plan != nil {
			text = fmt.Sprintf("%s, %s", call.Nth(r.seq), text)
		}
		if r.comm != comm {
			text += ", on another communicator"
		}
		later, calls = r, append(calls, clipped(text))
		if len(calls) == few {
			break
		}
	}
	slices.Reverse(calls)
	return calls
}

// find returns the record that says most about a query, or nil.
func (f *Recorder) find(q Query) (best *Record) {
	for r := range f.latestFirst {
		switch {
		case r.plan == nil || r.comm != q.Comm:
		case r.seq == q.Seq && (best == nil || best.seq != q.Seq || uint32(r.round) == q.Round):
			best = r
		case best == nil && q.Why == forMismatch && r.fingerprint == q.Fingerprint:
			best = r
		}
	}
	return best
}

// FinalReply returns what is to answer for this rank once it has left: its last few collectives that differ.
func (f *Recorder) FinalReply() *Reply {
	const few = 8 // so that they fit one control event
	reply := new(Reply)
	for r := range f.latestFirst {
		if r.plan != nil && len(reply.Rounds) < few && !slices.ContainsFunc(reply.Rounds, func(known Round) bool { return known.Fingerprint == r.fingerprint }) {
			reply.Rounds = append(reply.Rounds, r.asRound())
		}
	}
	return reply
}

// clipped keeps a description short enough for several to fit one control event, whatever the user's types are called.
func clipped(text string) string {
	const most = 180
	if len(text) > most {
		return text[:most] + "..."
	}
	return text
}
