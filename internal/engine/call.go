package engine

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// A Call describes one operation. Either Collective or Kind is set.
type Call struct {
	Dst, Src   []byte
	Elem       *element.Type
	Op         kernel.Op
	Peer       int // or the root
	Tag        int
	Algorithm  sched.Algorithm // zero picks from the table
	Status     *Status
	Extra      *Extra
	Collective sched.Collective
	Kind       Kind
	Mode       Mode
	Idle       bool // it may wait for long, and that is no stall
}

// Extra holds what few calls have, so that the rest are quick to copy. Calls may share one.
type Extra struct {
	Name string // if it is not that of the kind or collective
	Err  error  // makes the call invalid
	// Uneven says that each buffer with a block for every rank is given as parts, each of its own length.
	Uneven             bool
	DstParts, SrcParts [][]byte
	// Widened says that the buffers hold elements in the form in which Op combines them.
	Widened bool
	// Inbox stands in for Dst in a receive or a routine.
	Inbox Inbox
	// Flag is a second result of a routine.
	Flag *bool
	// Received is told the length of the message of a receive, in bytes.
	Received *int
	// Slice is the element type of a receiver's slice, if a layout picks from that.
	Slice *element.Type
	// Picked has the types in each buffer of a collective with mixed layouts, whose Elem is Byte: one, or one for each part.
	Picked  *[sched.Scratch + 1][]*element.Type
	Script  Script
	Routine Routine
	Errand  Errand // if it is set, the Script is its business
	part    part
	// Agreed is what the ranks of a routine must agree on beyond the call's fields, and Salt sums it up.
	Agreed string
	Salt   uint32
}

// A Kind is an operation other than a collective.
type Kind uint8

// The kinds. Zero is none.
const (
	Send Kind = iota + 1
	Recv
	Probe
	TryProbe
	// These wait for other requests.
	detach   // the team's buffered sends
	linger   // the buffered sends of all that closes with the team
	finalize // all else of all that closes with the team
)

// A Mode says when a send is over. Package comm documents them.
type Mode uint8

// The modes.
const (
	Standard Mode = iota
	Synchronous
	Ready
	Buffered
)

// A Status describes a message. Package comm documents it.
type Status struct {
	Rank, Tag    int
	Count, Bytes int
	Missing      bool
}

// Extras returns a copy of the call's Extra, which is zero if it has none.
func (c *Call) Extras() Extra {
	if c.Extra == nil {
		return Extra{}
	}
	return *c.Extra
}

// Uneven reports whether the call has parts.
func (c *Call) Uneven() bool { return c.Extra != nil && c.Extra.Uneven }

// Name returns the operation's name.
func (c *Call) Name() string {
	switch {
	case c.Extra != nil && c.Extra.Name != "":
		return c.Extra.Name
	case c.Collective == 0:
		return [...]string{"call", "send", "receive", "probe", "probe", "buffered send", "buffered send", "finalize"}[c.Kind]
	}
	return nameOfCollective(c.Collective, c.Uneven())
}

func nameOfCollective(c sched.Collective, uneven bool) string {
	if uneven && !c.Sparse() {
		return c.String() + "v"
	}
	return c.String()
}

func (c *Call) count(buf []byte) int { return len(buf) / c.Elem.Size }

// Writes reports whether the call writes its destination on a rank.
func (c *Call) Writes(rank int) bool {
	switch c.Collective {
	case sched.Reduce, sched.Gather:
		return rank == c.Peer
	case sched.Broadcast:
		return rank != c.Peer
	case sched.ExScan:
		return rank != 0
	case 0:
		return c.Kind == Recv && c.Peer != NoPeer
	}
	return c.Collective != sched.Barrier
}

// Reads reports whether the call reads its source on a rank. A broadcast's source is Dst.
func (c *Call) Reads(rank int) bool {
	switch c.Collective {
	case sched.Broadcast, sched.Scatter:
		return rank == c.Peer
	case 0:
		return c.Kind == Send && c.Peer != NoPeer
	}
	return c.Collective != sched.Barrier
}

// Parted reports which of the buffers of an uneven call are given as parts.
func (c *Call) Parted() (dst, src bool) {
	if !c.Uneven() {
		return false, false
	}
	in, out := c.Collective.Blocks(2)
	return out > 1, in > 1 || c.Collective.Sparse()
}

// sharedParts returns the parts whose lengths all ranks know, or nil.
func (c *Call) sharedParts() [][]byte {
	if c.Extra == nil {
		return nil
	}
	switch c.Collective {
	case sched.AllGather:
		return c.Extra.DstParts
	case sched.ReduceScatter:
		return c.Extra.SrcParts
	}
	return nil
}
