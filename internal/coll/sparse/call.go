// Package sparse has the collectives in which each rank chooses whom it sends to: sparse exchange, sparse
// reduce-scatter and the fence of a window. Each is a state machine that the engine gives turns.
package sparse

import (
	"slices"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// The tags of a call's messages. No rank sends another two with the same tag.
const (
	tagData = iota
	tagReceipt
	tagBarrier
	tagPacket
	tagAccesses
	tagFetched
)

// A call is a sparse exchange or reduce-scatter. It holds its own Extra, which saves an allocation on every call.
type call struct {
	extra engine.Extra
	to    []int
	few   [8]int // the memory of to, if that is enough
}

// Exchange returns the Extra of a call that sends parts[i] to rank to[i], and fills an inbox.
func Exchange(inbox engine.Inbox, to []int, parts [][]byte) *engine.Extra {
	c := newCall(to, parts)
	c.extra.Inbox = inbox
	return &c.extra
}

// ReduceScatter returns the Extra of a call that contributes parts[i] to rank to[i]. contributed may be nil.
func ReduceScatter(contributed *bool, to []int, parts [][]byte) *engine.Extra {
	c := newCall(to, parts)
	c.extra.Flag = contributed
	return &c.extra
}

func newCall(to []int, parts [][]byte) *call {
	c := new(call)
	c.to = append(c.few[:0], to...)
	c.extra.Uneven, c.extra.SrcParts, c.extra.Routine = true, parts, c
	return c
}

// Check implements [engine.Routine].
func (c *call) Check(own engine.Call, size int) error {
	parts := own.Extra.SrcParts
	if len(parts) != len(c.to) {
		return engine.Invalid("there are %d destinations and %d parts; give one part for each destination", len(c.to), len(parts))
	}
	if err := checkDestinations(c.to, size); err != nil {
		return err
	}
	if own.Collective == sched.SparseExchange {
		return engine.CheckInbox(&own, own.Extra.Inbox)
	}
	for i, part := range parts {
		if len(part) != len(own.Dst) {
			return engine.Invalid("the part for rank %d has %d elements, and dst has %d; give them the same length, on all ranks",
				c.to[i], len(part)/own.Elem.Size, len(own.Dst)/own.Elem.Size)
		}
	}
	return nil
}

// checkDestinations uses no memory that grows with the number of ranks.
func checkDestinations(to []int, size int) error {
	for i, rank := range to {
		if rank == engine.NoPeer || rank == engine.AnyPeer {
			return engine.Invalid("to[%d] is NoRank or AnyRank; list only ranks from 0 to %d", i, size-1)
		}
		if rank < 0 || rank >= size {
			return engine.Invalid("to[%d] is %d, and there is no such rank; give one from 0 to %d", i, rank, size-1)
		}
	}
	sorted := to
	if !slices.IsSorted(to) {
		sorted = append(make([]int, 0, 32), to...)
		slices.Sort(sorted)
	}
	for i := 1; i < len(sorted); i++ {
		if rank := sorted[i]; rank == sorted[i-1] {
			first := slices.Index(to, rank)
			return engine.Invalid("rank %d is listed twice, as to[%d] and to[%d]; list it once, and merge its parts",
				rank, first, first+1+slices.Index(to[first+1:], rank))
		}
	}
	return nil
}

// Begin implements [engine.Routine].
func (c *call) Begin(p *engine.Post) engine.Run {
	if p.Call.Collective == sched.SparseReduceScatter {
		return beginReducing(p, c.to)
	}
	x := newExchange(p, p.Protocol(), tagData, p.Call.Extra.Inbox)
	for i, part := range p.Call.Extra.SrcParts {
		x.add(c.to[i], part)
	}
	return x
}
