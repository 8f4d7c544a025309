package engine

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

const recentBits = 4

// recents remembers plain collectives that were valid. Programs repeat theirs in loops, and checking one and looking
// up its plan takes a fifth as long as running a short one.
type recents [1 << recentBits]recent

// A recent keeps nothing of the caller's alive.
type recent struct {
	dst, src             uintptr
	dstLen, srcLen, root int
	elem                 *element.Type
	op                   kernel.Op
	algorithm            sched.Algorithm
	collective           sched.Collective
	plan                 [1]*plan // as a group's
}

func (rs *recents) placeOf(c *Call) *recent {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(element.Address(c.Dst)) + uint64(len(c.Dst))<<8 + uint64(c.Collective)<<16 + uint64(c.Peer)) * golden
	return &rs[hash>>(64-recentBits)]
}

// find returns the plan of a call that it remembers, or nil. The result is valid until the next check.
func (rs *recents) find(c *Call) []*plan {
	if c.Collective == 0 || c.Extra != nil {
		return nil
	}
	r := rs.placeOf(c)
	if r.collective == c.Collective && r.dst == element.Address(c.Dst) && r.src == element.Address(c.Src) && r.dstLen == len(c.Dst) &&
		r.srcLen == len(c.Src) && r.root == c.Peer && r.elem == c.Elem && r.op == c.Op && r.algorithm == c.Algorithm {
		return r.plan[:]
	}
	return nil
}

// checkPlain is checkCollective for a call with no Extra.
func (t *Team) checkPlain(c *Call) (*plan, error) {
	if plans := t.recents.find(c); plans != nil {
		return plans[0], nil
	}
	p, err := t.checkCollective(c)
	if err == nil && !c.Op.IsBound() {
		*t.recents.placeOf(c) = recent{
			element.Address(c.Dst), element.Address(c.Src), len(c.Dst), len(c.Src), c.Peer, c.Elem, c.Op, c.Algorithm, c.Collective, [1]*plan{p},
		}
	}
	return p, err
}
