package trace

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
	"github.com/tutti/tutti/internal/sched"
)

// An Event is one of the program's calls that is over, or a region that has ended. Package comm documents it.
type Event struct {
	Call, Algorithm, Region string
	Class                   Class
	Nonblocking             bool
	Rank, Peer              int // in the job
	Group                   *call.Group
	Tag, Bytes              int
	Start                   time.Duration // on the tracer's clock
	Elapsed, Blocked        time.Duration
	Fault                   *call.Fault

	tracer     *Tracer
	collective sched.Collective
	matched    bool // a receive or probe has its message
	succeeded  bool
}

// A Class is the kind of an event.
type Class uint8

// The classes.
const (
	OtherCall Class = iota
	CollectiveCall
	SendCall
	ReceiveCall
	RegionEnd
)

func (c Class) String() string {
	if c > RegionEnd {
		return fmt.Sprintf("EventKind(%d)", uint8(c))
	}
	return [...]string{"other", "collective", "send", "receive", "region"}[c]
}

// Time returns when the event began.
func (ev *Event) Time() time.Time { return ev.tracer.epoch.Add(ev.Start) }

// open goes field by field, since a literal would be built aside and then copied.
func (t *Tracer) open(ev *Event, g *call.Group, name string, began time.Duration, peer int) {
	ev.Call, ev.Algorithm, ev.Region, ev.Class, ev.Nonblocking = name, "", t.regions.path(), OtherCall, false
	ev.Rank, ev.Peer, ev.Group, ev.Tag, ev.Bytes = int(g.Members[g.Rank]), call.NoPeer, g, 0, 0
	ev.Start, ev.Fault, ev.tracer = began, nil, t
	ev.collective, ev.matched, ev.succeeded = 0, false, false
	if peer >= 0 && peer < g.Size {
		ev.Peer = int(g.Members[peer])
	}
}

// describe fills in what is known of a call as it starts. Its plan may be nil.
func (t *Tracer) describe(ev *Event, g *call.Group, c *call.Call, p *plan.Plan, began time.Duration) {
	peer := c.Peer
	if c.Collective != 0 && !c.Collective.Rooted() {
		peer = call.NoPeer
	}
	t.open(ev, g, c.Name(), began, peer)
	switch {
	case c.Collective != 0:
		ev.Class, ev.collective, ev.Algorithm = CollectiveCall, c.Collective, algorithmOf(c, p)
		ev.measure(c)
	case c.Kind == call.Send:
		ev.Class, ev.Tag, ev.Bytes = SendCall, c.Tag, len(c.Src)
	case c.Kind == call.Recv:
		ev.Class, ev.Tag, ev.Bytes = ReceiveCall, c.Tag, len(c.Dst) // the fast path takes no other length, and reports none
	default:
		ev.Tag = c.Tag
	}
}

func algorithmOf(c *call.Call, p *plan.Plan) string {
	switch {
	case p == nil:
		return ""
	case c.Extra != nil && c.Extra.OnDevice:
		return "device"
	}
	return p.Chosen
}

// measure sets the bytes of a collective: this rank's source or, where only the root has one, its destination.
func (ev *Event) measure(c *call.Call) {
	switch _, parted := c.Parted(); {
	case c.Extra != nil && c.Extra.Name != "":
		ev.collective = 0 // its arguments are the library's
	case c.List() != nil:
		ev.Bytes = c.List().Bytes()
	case c.Collective == sched.Broadcast || c.Collective == sched.Scatter:
		ev.Bytes = len(c.Dst)
	case parted:
		ev.Bytes = 0
		for _, part := range c.Extra.SrcParts {
			ev.Bytes += len(part)
		}
	default:
		ev.Bytes = len(c.Src)
	}
}

// SeeChild looks at a child of an operation that has an outline. The last that is of the whole's kind moves the data,
// as the layouts have cut it. Like the methods below, it does nothing to a nil event.
func (ev *Event) SeeChild(c *call.Call, p *plan.Plan) {
	switch {
	case ev == nil:
	case c.Kind == call.Send:
		ev.Bytes = len(c.Src)
	case p == nil:
	case c.Collective == ev.collective:
		ev.measure(c)
		ev.Algorithm = algorithmOf(c, p)
	case ev.Algorithm == "":
		ev.Algorithm = algorithmOf(c, p)
	}
}

// SeeMessage looks at what a receive or probe has found. The side messages that follow that do not count.
func (ev *Event) SeeMessage(from, tag, bytes int) {
	if ev != nil && !ev.matched && ev.Class != SendCall && ev.Class != CollectiveCall {
		ev.matched, ev.Peer, ev.Tag, ev.Bytes = true, from, tag, bytes
	}
}

// Succeed keeps the fault of the call's request from being given to this call.
func (ev *Event) Succeed() {
	if ev != nil {
		ev.succeeded = true
	}
}
