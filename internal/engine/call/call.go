// Package call describes what a program asks of the engine: calls, the checks of their arguments, and their errors.
// A call is a plain message, a plain collective, or an [Operation], which is made of those.
package call

import (
	"fmt"
	"math"
	"sync"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// MaxTag is the highest tag of a send or receive.
const MaxTag = math.MaxInt32

// The null rank and the wildcards are far from any rank or tag, so that a slip such as rank-1 is an error.
const (
	NoPeer = math.MinInt32 + iota
	AnyPeer
	AnyTag
)

// A Call describes a collective or a message. Either Collective or Kind is set.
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
	// A call is copied several times on its way in. Unless its size is a multiple of 16 bytes, the last two moves of a copy
	// overlap, and the next copy stalls on them.
	_ uint64
}

// Extra holds what few calls have, so that the rest are quick to copy. Calls may share one.
type Extra struct {
	Name      string // if it is not that of the kind or collective
	Err       error  // makes the call invalid
	Operation Operation

	// Keyed says that a collective is matched by Key, which may be empty, and not by order.
	Keyed bool
	Key   string

	// Uneven says that each buffer with a block for every rank is given as parts, each of its own length.
	Uneven             bool
	DstParts, SrcParts [][]byte
	// List is set instead of Uneven if the parts are the slices of lists.
	List *List
	// Widened says that the buffers hold elements in the form in which Op combines them.
	Widened bool
	// OnDevice says that the buffers give addresses and lengths only. Nothing but the Operation may touch them.
	OnDevice bool
	// CopyFirst is shared by the sends and receives of a group that have one buffer on a device.
	// It counts the sends that have yet to copy that, and the receives wait for it.
	CopyFirst *sync.WaitGroup
	// Inbox stands in for Dst in a receive or a sparse exchange.
	Inbox Inbox
	// Flag is the second result of a sparse reduce-scatter.
	Flag *bool
	// Received is set to the length of the message of a receive, in bytes.
	Received *int
	// Slice is the element type of a receiver's slice, if a layout picks from that.
	Slice *element.Type
	// Picked has the types in each buffer of a collective with mixed layouts, whose Elem is Byte: one, or one for each part.
	Picked *[sched.Scratch + 1][]*element.Type
	// Handoff is set on a send or receive that an operation makes for data on a device.
	Handoff *Handoff
}

// A Kind is a point-to-point call.
type Kind uint8

// The kinds. Zero is none.
const (
	Send Kind = iota + 1
	Recv
	Probe
	TryProbe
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

// A Group is the ranks of a communicator. It does not change, and its address stands for the communicator on this rank.
type Group struct {
	ID         uint64 // the same on every member; 0 for the world
	Rank, Size int
	Members    []int32 // their ranks in the job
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

// Name returns the call's name in errors and events.
func (c *Call) Name() string {
	switch {
	case c.Extra != nil && c.Extra.Name != "":
		return c.Extra.Name
	case c.Collective == 0:
		return [...]string{"call", "send", "receive", "probe", "probe"}[c.Kind]
	}
	return NameOfCollective(c.Collective, c.Uneven())
}

// NameOfCollective returns a name such as "gather" or "gatherv".
func NameOfCollective(c sched.Collective, uneven bool) string {
	if uneven && !c.Sparse() {
		return c.String() + "v"
	}
	return c.String()
}

// Count returns the number of elements in one of the call's buffers.
func (c *Call) Count(buf []byte) int { return len(buf) / c.Elem.Size }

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

// Parted reports which of the buffers of an uneven call, or one on lists, are given as parts.
func (c *Call) Parted() (dst, src bool) {
	if c.List() != nil {
		return true, c.Collective != sched.Broadcast
	}
	if !c.Uneven() {
		return false, false
	}
	in, out := c.Collective.Blocks(2)
	return out > 1, in > 1 || c.Collective.Sparse()
}

// SharedParts returns the parts whose lengths all ranks know, or nil.
func (c *Call) SharedParts() [][]byte {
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

// Reduction returns how a collective combines its elements.
func (c *Call) Reduction() (kernel.Reduction, error) {
	switch {
	case !c.Collective.Reduces():
		return kernel.Reduction{Size: c.Elem.Size}, nil
	case c.Op.IsAvg() && (c.Collective == sched.Scan || c.Collective == sched.ExScan):
		return kernel.Reduction{}, Invalid("a scan has no average; scan with op.Sum, and divide")
	}
	r, err := kernel.ForElement(c.Op, c.Elem)
	if err != nil {
		return r, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return r, nil
}

// A Handoff lets a message whose data is on a device take its place among the others as it starts. So it overtakes none,
// and any receive can take it. Only the data comes later.
type Handoff struct {
	Phase Phase
	// Direct is set as an offer ends, if the other end is on a device too. The two then move the data by side messages.
	Direct bool
	// Offer is the number of the RTS, which both ends know. Peer and Bytes describe the message that a receive has matched.
	Offer       uint64
	Peer, Bytes int
	// Copy is the memory that a held send must fill, or the message that a receive has taken from a sender on the host.
	Copy []byte
}

// A Phase says what a call with a [Handoff] does.
type Phase uint8

// The phases. Zero is an ordinary message.
const (
	// Held is a send that holds up those behind it until its Copy is filled. It is for one that must not wait for a receive.
	Held Phase = iota + 1
	// Offered is a send or receive that is over once it has been matched. A send moves no data.
	Offered
	// Accepted sends the data of an offer that a receive on the host has matched.
	Accepted
	// Side is a message between two devices that have matched. It meets none of the user's receives, and cannot be withdrawn.
	Side
)

// Phase returns that of the call's handoff, or zero.
func (c *Call) Phase() Phase {
	if c.Extra == nil || c.Extra.Handoff == nil {
		return 0
	}
	return c.Extra.Handoff.Phase
}
