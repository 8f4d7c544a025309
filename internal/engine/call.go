package engine

import (
	"fmt"

	"github.com/tutti/tutti/internal/element"
	"github.com/tutti/tutti/internal/kernel"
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
	// Received is told the length of the message of a receive, in bytes.
	Received *int
	Script   Script
	Routine  Routine
	// Salt is what the ranks of a routine must agree on, beyond the call's fields.
	Salt uint32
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
	finalize // every request of all that closes with the team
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
	case c.Uneven() && !c.Collective.Sparse():
		return c.Collective.String() + "v"
	}
	return c.Collective.String()
}

// describe returns what the ranks of a collective must agree on.
func (c *Call) describe() string {
	text := c.Name()
	switch {
	case c.Collective == sched.Barrier:
	case c.Collective == sched.SparseExchange || c.Uneven() && !c.Collective.Sparse():
		text += " of " + c.Elem.Name
		if parts := c.sharedParts(); parts != nil {
			text += " in parts of " + c.counts(parts)
		}
	case c.Collective == sched.Broadcast || c.Collective == sched.Scatter || c.Collective == sched.SparseReduceScatter:
		text += fmt.Sprintf(" of %d %s", c.count(c.Dst), c.Elem)
	default:
		text += fmt.Sprintf(" of %d %s", c.count(c.Src), c.Elem)
	}
	if c.Collective.Reduces() {
		text += " with " + c.Op.String()
	}
	if c.Collective.Rooted() {
		text += fmt.Sprintf(", root %d", c.Peer)
	}
	if c.Algorithm != (sched.Algorithm{}) {
		text += ", using " + c.Algorithm.String()
	}
	return text
}

func (c *Call) count(buf []byte) int { return len(buf) / c.Elem.Size }

// counts lists the lengths of the first parts.
func (c *Call) counts(parts [][]byte) string {
	const most = 16
	var counts []int
	for _, part := range parts[:min(len(parts), most)] {
		counts = append(counts, c.count(part))
	}
	if len(parts) > most {
		return fmt.Sprint(counts, " and more")
	}
	return fmt.Sprint(counts)
}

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
	switch c.Collective {
	case sched.AllGather:
		return c.Extra.DstParts
	case sched.ReduceScatter:
		return c.Extra.SrcParts
	}
	return nil
}
