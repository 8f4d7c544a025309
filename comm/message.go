package comm

import (
	"context"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// MaxTag is the highest tag, 2³¹-1. A tag is a number from 0 that lets a receive choose among messages.
	MaxTag = call.MaxTag
	// AnyTag lets a receive or probe take a message with any tag.
	AnyTag = call.AnyTag
	// AnyRank lets a receive or probe take a message from any rank of the communicator. No sender is starved.
	// If there are other ranks and all have closed, the call fails with [ErrPeerLost].
	AnyRank = call.AnyPeer
	// NoRank is the null rank: a send, receive or probe with it completes at once, and moves nothing.
	// It is also returned for a rank that is unknown or does not exist. It is not -1, so that a slip such as rank-1 is an error.
	NoRank = call.NoPeer
)

// Send sends buf to a rank, which may be this one. Messages to one rank do not overtake each other: of two that match
// a receive, it gets the one that was sent first, whatever their lengths and modes.
//
// The call completes when buf may be reused. A short message is sent eagerly, without waiting for its receive. A long one goes by
// rendezvous: it waits for the receive. So two ranks that send to each other should each give the Send and the [Recv]
// to one [Comm.Do]. The two may have the same buffer, which is then copied first.
func Send[B Buffer](buf B, to, tag int) (c Call) {
	c.call.Kind, c.call.Elem, c.call.Peer, c.call.Tag = call.Send, elementsOf[B](), to, tag
	if c.call.Elem == nil {
		return withBuffers(c, nil, []B{buf})
	}
	c.call.Src = bytesOf(buf, c.call.Elem)
	return c
}

// Recv receives into buf the next message with that tag from a rank. Receives are matched in the order in which they start.
//
// A shorter message leaves the rest of buf alone, and a longer one gives [ErrTruncated]. The error is [ErrMismatch] if the message
// ends within an element, or holds other basic types than buf, unless either end's type is byte.
// After these errors the message is consumed and buf is unchanged. [Inbox.Recv] takes a message of any length.
func Recv[B Buffer](buf B, from, tag int) (c Call) {
	c.call.Kind, c.call.Elem, c.call.Peer, c.call.Tag = call.Recv, elementsOf[B](), from, tag
	if c.call.Elem == nil {
		return withBuffers(c, []B{buf}, nil)
	}
	c.call.Dst = bytesOf(buf, c.call.Elem)
	return c
}

// Probe waits for a message that [Recv] would take, and describes it in status, counting elements of T.
// The message stays where it is, so another goroutine may receive it first.
func Probe[T any](status *Status, from, tag int) Call {
	return Call{call.Call{Kind: call.Probe, Elem: element.Of[T](), Peer: from, Tag: tag}}.Status(status)
}

// TryProbe is [Probe] without the wait. If no such message has arrived, it sets status.Missing.
func TryProbe[T any](status *Status, from, tag int) Call {
	c := Probe[T](status, from, tag)
	c.call.Kind = call.TryProbe
	return c
}

// A Status describes a message. Where there is none, Rank is [NoRank], Tag is [AnyTag] and the lengths are 0.
type Status struct {
	Rank, Tag    int  // the sender's
	Count, Bytes int  // its length, in whole elements of the receiver's type and in bytes
	Missing      bool // a TryProbe found nothing yet, which it never does with NoRank
}

// Status makes a receive describe its message in status, even if the message is too long.
// Do not use status until the call has completed. A nil status is ignored.
func (c Call) Status(status *Status) Call {
	if c.call.Kind == call.Send || c.call.Collective != 0 {
		return c.invalid("only receives and probes have a status; remove Status")
	}
	c.call.Status = (*call.Status)(status)
	return c
}

// A SendMode says when a send completes.
type SendMode uint8

const (
	// Standard is the default: a short send is eager and completes at once, and a long one waits for its receive.
	Standard = SendMode(call.Standard)
	// Synchronous always uses a rendezvous: it completes only when a receive has matched it.
	Synchronous = SendMode(call.Synchronous)
	// Ready asserts that the receive has already started. It behaves as Standard, so nothing is lost if that is untrue.
	Ready = SendMode(call.Ready)
	// Buffered copies the message and completes at once. If the copy does not fit the space that [Comm.SetSendBuffer]
	// has set, the error is [ErrNoRoom] and nothing is sent.
	Buffered = SendMode(call.Buffered)
)

// Mode returns the send in that mode.
func (c Call) Mode(m SendMode) Call {
	switch {
	case c.call.Kind != call.Send:
		return c.invalid("only sends have a mode; remove Mode")
	case m > Buffered:
		return c.invalid("there is no such mode; give Standard, Synchronous, Ready or Buffered")
	}
	c.call.Mode = call.Mode(m)
	return c
}

// SetSendBuffer waits until this communicator's [Buffered] sends have been sent, and then sets the space for later ones,
// which is 0 at first. A message takes its length in bytes, or 1 if it is empty, until a standard send would have completed.
//
// If a buffered send has failed, the next SetSendBuffer, [Comm.Finalize] or [Comm.Close] returns its error.
func (c *Comm) SetSendBuffer(ctx context.Context, bytes int) error {
	switch {
	case !c.usable():
		return errNoComm()
	case bytes < 0:
		return c.invalid("buffered send", "the send buffer cannot have %d bytes; give 0 or more", bytes)
	}
	return c.errorOf(c.inner.SetSendBuffer(ctx, bytes))
}
