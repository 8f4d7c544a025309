// Package sparse has the collectives in which each rank chooses whom it sends to: sparse exchange, sparse
// reduce-scatter and the fence of a window. Their messages depend on the data, so each is a state machine and not a schedule.
package sparse

import (
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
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

// A collective is a sparse exchange or reduce-scatter, as a [call.Operation] and its own program.
// It holds its own Extra, which saves an allocation on every call.
type collective struct {
	extra call.Extra
	to    []int
	few   [8]int // the memory of to, if that is enough
}

// NewExtra returns the Extra of a call that sends parts[i] to rank to[i]. The caller adds the Inbox or the Flag.
func NewExtra(to []int, parts [][]byte) *call.Extra {
	s := new(collective)
	s.to = append(s.few[:0], to...)
	s.extra.Uneven, s.extra.SrcParts, s.extra.Operation = true, parts, s
	return &s.extra
}

func (s *collective) Prepare(c call.Call, on call.Comm) (call.Program, error) {
	parts := c.Extra.SrcParts
	if len(parts) != len(s.to) {
		return nil, call.Invalid("there are %d destinations and %d parts; give one part for each destination", len(s.to), len(parts))
	}
	if err := checkDestinations(s.to, on.Group().Size); err != nil {
		return nil, err
	}
	if c.Collective == sched.SparseExchange {
		return s, call.CheckInbox(&c, c.Extra.Inbox)
	}
	for i, part := range parts {
		if len(part) != len(c.Dst) {
			return nil, call.Invalid("the part for rank %d has %d elements, and dst has %d; give them the same length, on all ranks",
				s.to[i], c.Count(part), c.Count(c.Dst))
		}
	}
	return s, nil
}

func (*collective) Outline() *call.Outline { return nil }

func (s *collective) Begin(c call.Call, _ call.Comm, _ uint64) (call.Run, error) {
	if c.Collective == sched.SparseReduceScatter {
		r := reducers.Get().(*reducer)
		r.to = s.to
		return r, nil
	}
	x := exchanges.Get().(*exchange)
	x.to = s.to
	return x, nil
}

// checkDestinations uses no memory that grows with the number of ranks.
func checkDestinations(to []int, size int) error {
	for i, rank := range to {
		if rank == call.NoPeer || rank == call.AnyPeer {
			return call.Invalid("to[%d] is NoRank or AnyRank; list only ranks from 0 to %d", i, size-1)
		}
		if rank < 0 || rank >= size {
			return call.Invalid("to[%d] is %d, and there is no such rank; give one from 0 to %d", i, rank, size-1)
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
			return call.Invalid("rank %d is listed twice, as to[%d] and to[%d]; list it once, and merge its parts",
				rank, first, first+1+slices.Index(to[first+1:], rank))
		}
	}
	return nil
}
