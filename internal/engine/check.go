package engine

import (
	"fmt"
	"math"
	"slices"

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

// check validates a group of calls and returns their plans, which are nil for plain sends and receives.
// The result is valid until the next check.
func (t *Team) check(calls []Call) ([]*plan, *Fault) {
	e := t.engine
	e.checked = e.checked[:0]
	for i := range calls {
		p, err := t.checkCall(&calls[i])
		if err != nil {
			clear(e.checked)
			return nil, &Fault{Op: calls[i].Name(), Peer: NoPeer, Err: err}
		}
		e.checked = append(e.checked, p)
	}
	if len(calls) == 1 && calls[0].Extra == nil || plainlyApart(calls) {
		return e.checked, nil
	}
	plans, fault := e.checked, t.checkApart(calls, e.checked)
	if slices.ContainsFunc(plans, func(p *plan) bool { return p != nil && p.script != nil }) {
		plans = slices.Clone(plans)
		clear(e.checked) // a script would keep the caller's buffers from the garbage collector
	}
	return plans, fault
}

// Malformed returns what is wrong with a call wherever it runs, or nil.
func (c *Call) Malformed() error {
	switch {
	case c.Extra != nil && c.Extra.Err != nil:
		return c.Extra.Err
	case c.Elem == nil:
		return Invalid("the Call is a zero value; make one with a constructor such as comm.AllReduce")
	case c.Elem.Err != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, c.Elem.Err)
	}
	return nil
}

func (t *Team) checkCall(c *Call) (*plan, error) {
	switch err := c.Malformed(); {
	case err != nil:
		return nil, err
	case c.errand() != nil:
		return t.checkErrand(c)
	case c.Extra != nil && c.Extra.Script != nil:
		return t.expand(c, c.Extra.Script)
	case c.Collective == 0:
		return nil, t.checkMessage(c)
	case c.Collective.Sparse():
		return t.checkRoutine(c)
	case c.Extra != nil:
		return t.checkCollective(c)
	}
	return t.checkPlain(c)
}

func (t *Team) checkMessage(c *Call) error {
	switch {
	case c.Kind == Send && (c.Peer == AnyPeer || c.Tag == AnyTag):
		return Invalid("AnyRank and AnyTag are for receives and probes; give a send one rank and one tag")
	case c.Peer == AnyTag || c.Tag == AnyPeer || c.Tag == NoPeer:
		return Invalid("AnyRank and NoRank are ranks, and AnyTag is a tag; give the rank first and then the tag")
	case (c.Peer < 0 || c.Peer >= t.Size) && c.Peer != NoPeer && c.Peer != AnyPeer:
		return Invalid("there is no rank %d; give one from 0 to %d, NoRank for none or, to receive, AnyRank", c.Peer, t.Size-1)
	case (c.Tag < 0 || c.Tag > MaxTag) && c.Tag != AnyTag:
		return Invalid("tag %d is out of range; give one from 0 to %d or, to receive, AnyTag", c.Tag, MaxTag)
	case c.Algorithm != sched.Algorithm{}:
		return Invalid("only collectives have algorithms; remove Using")
	}
	return nil
}

// CheckRoot fails unless a rooted collective's root is one of n ranks.
func CheckRoot(c *Call, n int) error {
	switch {
	case !c.Collective.Rooted() || c.Peer >= 0 && c.Peer < n:
		return nil
	case c.Peer == NoPeer || c.Peer == AnyPeer:
		return Invalid("a root cannot be NoRank or AnyRank; give one from 0 to %d", n-1)
	}
	return Invalid("root %d is out of range; give one from 0 to %d", c.Peer, n-1)
}

func (t *Team) checkCollective(c *Call) (*plan, error) {
	key := planKey{collective: c.Collective, elem: c.Elem, op: c.Op, algorithm: c.Algorithm}
	var err error
	if c.Collective.Rooted() {
		if err = CheckRoot(c, t.Size); err != nil {
			return nil, err
		}
		key.root = c.Peer
	}
	if c.Extra != nil {
		key.uneven, key.widened = c.Extra.Uneven, c.Extra.Widened
	}
	if key.uneven {
		key.bytes, key.inPlace, err = t.checkParts(c)
	} else if key.bytes, err = CheckLengths(c, t.Rank, t.Size); err == nil {
		key.inPlace, err = t.checkOverlap(c)
	}
	if err != nil {
		return nil, err
	}
	return t.plan(key)
}

// bothBuffers reports whether a collective has a dst and a src on a rank.
func bothBuffers(c *Call, rank int) bool {
	return !c.Collective.Rooted() || c.Peer == rank && c.Collective != sched.Broadcast
}

// CheckLengths checks an even collective's buffers on one of size ranks, and returns the length of the shorter.
func CheckLengths(c *Call, rank, size int) (int, error) {
	switch {
	case bothBuffers(c, rank):
	case c.Collective == sched.Broadcast || c.Collective == sched.Scatter:
		return len(c.Dst), nil
	default:
		return len(c.Src), nil
	}
	switch c.Collective {
	case sched.AllGather, sched.Gather:
		if len(c.Dst) != size*len(c.Src) {
			return 0, Invalid("dst has %d elements; it needs %d, which is %d ranks times the %d of src%s",
				c.count(c.Dst), size*c.count(c.Src), size, c.count(c.Src), ifSwapped(c.Src, c.Dst, size))
		}
	case sched.ReduceScatter, sched.Scatter:
		if len(c.Src) != size*len(c.Dst) {
			return 0, Invalid("src has %d elements; it needs %d, which is %d ranks times the %d of dst%s",
				c.count(c.Src), size*c.count(c.Dst), size, c.count(c.Dst), ifSwapped(c.Dst, c.Src, size))
		}
	default:
		if len(c.Dst) != len(c.Src) {
			return 0, Invalid("dst has %d elements and src has %d; give them the same length", c.count(c.Dst), c.count(c.Src))
		}
		if c.Collective == sched.AllToAll && c.count(c.Src)%size != 0 {
			return 0, Invalid("src has %d elements; give it a multiple of the %d ranks", c.count(c.Src), size)
		}
	}
	return min(len(c.Dst), len(c.Src)), nil
}

// ifSwapped returns advice if the lengths would be right the other way round.
func ifSwapped(short, long []byte, size int) string {
	if len(short) == size*len(long) {
		return "; the destination comes first"
	}
	return ""
}

// checkOverlap reports whether a call is in place, and refuses any other overlap.
func (t *Team) checkOverlap(c *Call) (inPlace bool, err error) {
	if !element.Overlap(c.Dst, c.Src) || !bothBuffers(c, t.Rank) {
		return false, nil
	}
	dst, src := element.Address(c.Dst), element.Address(c.Src)
	way := "pass the same slice as both"
	switch c.Collective {
	case sched.AllGather, sched.Gather:
		dst += uintptr(t.Rank * len(c.Src))
		way = "pass this rank's block of dst as src"
	case sched.ReduceScatter, sched.Scatter:
		src += uintptr(t.Rank * len(c.Dst))
		way = "pass this rank's block of src as dst"
	}
	if dst != src {
		return false, Invalid("dst and src overlap; keep them apart or, to work in place, %s", way)
	}
	return true, nil
}

// Reduction returns how a collective combines its elements.
func (c *Call) Reduction() (kernel.Reduction, error) { return reductionOf(c.Collective, c.Op, c.Elem) }
