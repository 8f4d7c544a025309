package plan

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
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
	plan                 *Plan
}

func (rs *recents) placeOf(c *call.Call) *recent {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(element.Address(c.Dst)) + uint64(len(c.Dst))<<8 + uint64(c.Collective)<<16 + uint64(c.Peer)) * golden
	return &rs[hash>>(64-recentBits)]
}

func (rs *recents) find(c *call.Call) *Plan {
	if c.Collective == 0 || c.Extra != nil {
		return nil
	}
	r := rs.placeOf(c)
	if r.collective == c.Collective && r.dst == element.Address(c.Dst) && r.src == element.Address(c.Src) && r.dstLen == len(c.Dst) &&
		r.srcLen == len(c.Src) && r.root == c.Peer && r.elem == c.Elem && r.op == c.Op && r.algorithm == c.Algorithm {
		return r.plan
	}
	return nil
}

func (rs *recents) add(c *call.Call, p *Plan) {
	r := rs.placeOf(c)
	r.dst, r.src, r.dstLen, r.srcLen, r.root = element.Address(c.Dst), element.Address(c.Src), len(c.Dst), len(c.Src), c.Peer
	r.elem, r.op, r.algorithm, r.collective, r.plan = c.Elem, c.Op, c.Algorithm, c.Collective, p
}
