package engine

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/sched"
)

// An Event is one of the program's calls that is over, or a region that has ended. Package comm documents it.
type Event struct {
	Call, Algorithm, Region string
	Class                   CallClass
	Nonblocking             bool
	Rank, Peer              int // in the job
	Size, Tag, Bytes        int
	Start                   time.Duration // after the engine's Epoch
	Elapsed, Blocked        time.Duration
	Fault                   *Fault
	Team                    *Team

	collective sched.Collective
	matched    bool // a receive or probe has its message
	done       bool
}

// A CallClass is the kind of an event.
type CallClass uint8

// The classes.
const (
	OtherCall CallClass = iota
	CollectiveCall
	SendCall
	ReceiveCall
	RegionEnd
)

func (c CallClass) String() string {
	if c > RegionEnd {
		return fmt.Sprintf("EventKind(%d)", uint8(c))
	}
	return [...]string{"other", "collective", "send", "receive", "region"}[c]
}

// open goes field by field, since a literal would be built aside and then copied.
func (t *Team) open(ev *Event, call string, began time.Duration, peer int) {
	e := t.engine
	ev.Call, ev.Algorithm, ev.Region, ev.Class, ev.Nonblocking = call, "", e.regionPath(), OtherCall, false
	ev.Rank, ev.Peer, ev.Size, ev.Tag, ev.Bytes = e.Rank, NoPeer, t.Size, 0, 0
	ev.Start, ev.Fault, ev.Team = began, nil, t
	ev.collective, ev.matched, ev.done = 0, false, false
	if peer >= 0 && peer < t.Size {
		ev.Peer = t.JobRank(peer)
	}
}

// sight fills in what is known of a call as it starts. Its plan may be nil.
func (t *Team) sight(ev *Event, c *Call, p *plan, began time.Duration) {
	peer := c.Peer
	if c.Collective != 0 && !c.Collective.Rooted() {
		peer = NoPeer
	}
	t.open(ev, c.Name(), began, peer)
	switch {
	case c.Collective != 0:
		ev.Class, ev.collective = CollectiveCall, c.Collective
		ev.measure(c)
		if p != nil && p.errand != nil {
			ev.Algorithm = "device"
		} else if p != nil {
			ev.Algorithm = p.algorithm
		}
	case c.Kind == Send:
		ev.Class, ev.Tag, ev.Bytes = SendCall, c.Tag, len(c.Src)
	case c.Kind == Recv:
		ev.Class, ev.Tag, ev.Bytes = ReceiveCall, c.Tag, len(c.Dst) // a sprint takes no other length, and reports none
	case c.Kind == detach:
		ev.Call = "send buffer"
	case c.Kind < detach:
		ev.Tag = c.Tag
	}
}

// measure sets the bytes of a collective: this rank's source or, where only the root has one, its destination.
func (ev *Event) measure(c *Call) {
	switch _, parted := c.Parted(); {
	case c.Extra != nil && c.Extra.Name != "":
		ev.collective = 0 // its arguments are the library's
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

// seeStage looks at a stage of a script. The last that is of the whole's kind moves the data, as the layouts have cut it.
func (ev *Event) seeStage(c *Call, p *plan) {
	switch {
	case c.Kind == Send:
		ev.Bytes = len(c.Src)
	case p == nil:
	case c.Collective == ev.collective:
		ev.measure(c)
		ev.Algorithm = p.algorithm
	case ev.Algorithm == "":
		ev.Algorithm = p.algorithm
	}
}

// seeMessage looks at what a receive or probe has found. What an errand hears after that is its own affair.
func (ev *Event) seeMessage(from, tag, bytes int) {
	if !ev.matched && ev.Class != SendCall && ev.Class != CollectiveCall {
		ev.matched, ev.Peer, ev.Tag, ev.Bytes = true, from, tag, bytes
	}
}
