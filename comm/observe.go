package comm

import (
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/trace"
)

// An Event describes one of the program's calls that has completed, or a region that has ended.
// The messages within a collective are not events. Ranks have their numbers in the job, whatever the communicator.
type Event struct {
	// Op is as in an [Error], such as "allreduce", "send", "receive", "split" or "put"; or "region".
	Op          string
	Kind        EventKind
	Nonblocking bool // it came from Start

	Rank int // that made the call
	// Peer is the partner or the root, or [NoRank]. For a receive, it and Tag are those of the message that came.
	Peer, Tag int
	Size      int // of the communicator
	// Bytes is the length of a message, or of this rank's source in a collective, or of its destination in a broadcast
	// or scatter. It is 0 if the call failed.
	Bytes int
	// Algorithm is that of a collective, as algo.Parse takes it, or "device" for one on device buffers.
	Algorithm string
	// Region is the path of the regions in which the call began, such as "solve/halo". See [Comm.Region].
	Region string

	Start   time.Time
	Elapsed time.Duration // until its whole group had completed
	// Blocked is how long it blocked the program: in Do, or in Start and the request's Wait and Test.
	// Calls given together share that equally. Time spent receiving from [Request.Done] is not seen.
	Blocked time.Duration

	Err error
}

// An EventKind is a class of events.
type EventKind uint8

// The kinds of event.
const (
	OtherEvent      = EventKind(trace.OtherCall) // a probe, an access to a window, or a call such as Close
	CollectiveEvent = EventKind(trace.CollectiveCall)
	SendEvent       = EventKind(trace.SendCall)
	RecvEvent       = EventKind(trace.ReceiveCall)
	RegionEvent     = EventKind(trace.RegionEnd)
)

// String returns "other", "collective", "send", "receive" or "region".
func (k EventKind) String() string { return trace.Class(k).String() }

// WithObserver adds a function that is called for every call on the communicator and on all that are made from it,
// including by [Comm.Shrink]. It is called as the call completes, before the program sees that.
//
// It runs on any goroutine, for one event of a rank at a time, and blocks that rank. So it must be quick, and must not use
// a communicator: if it does, or panics or ends its goroutine, the job fails with [ErrAborted]. The ranks of [Local] share it.
func WithObserver(observe func(Event)) Option {
	return Option{func(o *settings) {
		if observe != nil {
			o.Observers = append(o.Observers, func(ev *trace.Event) { observe(eventOf(ev)) })
		}
	}}
}

func eventOf(ev *trace.Event) Event {
	e := Event{
		Op: ev.Call, Kind: EventKind(ev.Class), Nonblocking: ev.Nonblocking, Rank: ev.Rank, Peer: ev.Peer, Tag: ev.Tag, Size: ev.Group.Size,
		Bytes: ev.Bytes, Algorithm: ev.Algorithm, Region: ev.Region, Start: ev.Time(), Elapsed: ev.Elapsed, Blocked: ev.Blocked,
	}
	if ev.Fault != nil {
		e.Err = errorOn(ev.Group.Rank, ev.Fault)
	}
	return e
}

// Region begins a named part of the program, for profiles and observers, and returns the function that ends it:
//
//	defer c.Region("solve")()
//
// Regions nest, and a slash in a name also means nesting. They belong to the rank, so they cover the calls of all its communicators
// and goroutines; regions that several goroutines are in at once appear nested.
// Beyond 1,024 of them, or 16 deep, the rest are called "(other)". With no profile and no observer, Region does nothing.
func (c *Comm) Region(name string) (end func()) {
	if !c.usable() {
		return func() {}
	}
	return c.inner.EnterRegion(name)
}

// observed reports to the observers a method that is not a Call, such as Close, and returns its error.
func (c *Comm) observed(name string, began time.Duration, peer, bytes int, err error) error {
	var fault *call.Fault
	if failure, ok := err.(*Error); ok { //nolint:errorlint // It is this package's own, and not wrapped.
		fault = &call.Fault{Op: failure.Op, Peer: failure.Peer, Err: failure.Err}
	}
	c.inner.Note(name, began, peer, bytes, fault)
	return err
}

// clock returns the time for observed.
func (c *Comm) clock() time.Duration { return c.inner.Engine().Clock() }
