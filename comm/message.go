package comm

import (
	"context"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
)

const (
	// MaxTag is the highest tag of a message, 2³¹-1. The lowest is 0.
	MaxTag = call.MaxTag
	// AnyTag lets a receive or probe take a message with any tag.
	AnyTag = call.AnyTag
	// AnyRank lets a receive or probe take a message from any rank of the communicator. No sender is starved.
	// If there are other ranks and all have closed, it fails with [ErrPeerLost].
	AnyRank = call.AnyPeer
	// NoRank is the null rank: a send, receive or probe with it is over at once, and moves nothing.
	// It also stands for a rank that is unknown or does not exist. It is not -1, so that a slip such as rank-1 is an error.
	NoRank = call.NoPeer
)

// Send sends buf to a rank, which may be this one. Of two messages to one rank that a receive could take,
// it takes the one that was sent first, whatever their lengths and modes.
//
// The call is over when buf may be reused. For a long message that means waiting for the receive, so two ranks that
// send to each other should each give the Send and the [Recv] to one [Comm.Do]. The two may have the same buffer,
// which is then copied first.
func Send[B Buffer](buf B, to, tag int) (c Call) {
	c.call.Kind, c.call.Elem, c.call.Peer, c.call.Tag = call.Send, elementsOf[B](), to, tag
	if c.call.Elem == nil {
		return withBuffers(c, nil, []B{buf})
	}
	c.call.Src = bytesOf(buf, c.call.Elem)
	return c
}

// Recv receives into buf the next message with that tag from a rank. Receives are served in the order of their starts.
//
// A shorter message leaves the rest of buf alone, and a longer one is [ErrTruncated]. It is [ErrMismatch] if it ends
// within an element, or holds other basic types than buf, unless either end's type is byte.
// After these errors the message is consumed and buf is unchanged.
// [Inbox.Recv] takes a message of any length.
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

// Status returns a receive that describes its message in status, also if that did not fit.
// Like a buffer, status belongs to the call until it is over. A nil status is ignored.
func (c Call) Status(status *Status) Call {
	if c.call.Kind == call.Send || c.call.Collective != 0 {
		return c.invalid("only receives and probes have a status; remove Status")
	}
	c.call.Status = (*call.Status)(status)
	return c
}

// A SendMode says when a send is over.
type SendMode uint8

const (
	// Standard is the default: a short send is over at once, and a long one when it has been received.
	Standard = SendMode(call.Standard)
	// Synchronous is over only when a receive has matched it, however short it is.
	Synchronous = SendMode(call.Synchronous)
	// Ready is the program's word that the receive has started already. It goes as Standard does,
	// so nothing is lost if that is untrue.
	Ready = SendMode(call.Ready)
	// Buffered copies the message and is over at once. If the copy does not fit the room that [Comm.SetSendBuffer]
	// has set, it is [ErrNoRoom] and nothing is sent.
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

// SetSendBuffer waits until this communicator's [Buffered] sends have gone, and then sets the room for later ones,
// which is 0 at first. A message takes its length in bytes, or 1 if it is empty, until a standard send would be over.
//
// If a buffered send has failed, the next SetSendBuffer, [Comm.Finalize] or [Comm.Close] says so.
func (c *Comm) SetSendBuffer(ctx context.Context, bytes int) error {
	switch {
	case !c.usable():
		return errNoComm()
	case bytes < 0:
		return c.invalid("buffered send", "the send buffer cannot have %d bytes; give 0 or more", bytes)
	}
	return c.errorOf(c.team.SetSendBuffer(ctx, bytes))
}
