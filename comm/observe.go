package comm

import (
	"time"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/trace"
)

// An Event describes one of the program's calls that is over, or a region that has ended.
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
	// Region is the innermost in which the call began, after those round it and a slash each. See [Comm.Region].
	Region string

	Start   time.Time
	Elapsed time.Duration // until it was over, with all that were given together with it
	// Blocked is how long it held up the program: in Do, or in Start and the request's Wait and Test.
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

// WithObserver adds a function that is told of every call on the communicator and on all that are made from it,
// also by [Comm.Shrink]. It is told as the call ends, and before the program is.
//
// It runs on any goroutine, for one event of a rank at a time, while that rank can do nothing else. So it must be quick, and
// must not use a communicator. The ranks of [Local] share it. If it does use one, panics or ends its goroutine,
// the job fails with [ErrAborted].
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

// Region begins a named part of the program, for profiles and observers, and returns what ends it:
//
//	defer c.Region("solve")()
//
// Regions nest, and a slash in a name reads as nesting too. They belong to the rank, so they cover the calls of all its communicators and goroutines,
// and those that several goroutines are in at once read as nested.
// Beyond 1,024 of them, or 16 deep, the rest are called "(other)". With no profile and no observer, it does nothing.
func (c *Comm) Region(name string) (end func()) {
	if !c.usable() {
		return func() {}
	}
	return c.team.EnterRegion(name)
}

// noted tells the observers of a call that the engine has not run as one, and returns its error.
func (c *Comm) noted(name string, began time.Duration, peer, bytes int, err error) error {
	var fault *call.Fault
	if failure, ok := err.(*Error); ok { //nolint:errorlint // It is this package's own, and not wrapped.
		fault = &call.Fault{Op: failure.Op, Peer: failure.Peer, Err: failure.Err}
	}
	c.team.Note(name, began, peer, bytes, fault)
	return err
}

// clock returns the time for noted.
func (c *Comm) clock() time.Duration { return c.team.Engine().Clock() }
