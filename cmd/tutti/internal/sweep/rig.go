package sweep

import (
	"context"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
	"github.com/tutti/tutti/op"
)

// A rig times the call of one point after another.
type rig interface {
	tune.Timer
	// mount makes p's call the one that is timed. It returns the bytes that rules go by, and the candidates.
	mount(p point) (int, []sched.Algorithm, error)
}

// A teamRig makes real calls: on float32, with op.Sum and root 0, as tutti bench does by default.
type teamRig struct {
	*tune.Stopwatch
	team     *engine.Team
	dst, src []float32 // as long as has been needed so far
}

func newTeamRig(ctx context.Context, c *comm.Comm, maxBytes int) *teamRig {
	explain := func(f *engine.Fault) error { return &comm.Error{Op: f.Op, Rank: c.Rank(), Peer: f.Peer, Err: f.Err} }
	team, longest := tune.TeamOf(c), max(maxBytes/elemSize, c.Size())
	// The system backs these only as they are used.
	return &teamRig{tune.NewStopwatch(ctx, team, explain), team, make([]float32, 0, longest), make([]float32, 0, longest)}
}

func (r *teamRig) mount(p point) (int, []sched.Algorithm, error) {
	r.Call = r.callOf(p)
	q, err := r.team.Describe(r.Call)
	if err != nil {
		return 0, nil, err
	}
	candidates, err := tune.Candidates(q, r.team.Chunk())
	return q.Bytes, candidates, err
}

func (r *teamRig) callOf(p point) engine.Call {
	c := engine.Call{Collective: p.operation.Collective, Elem: element.Of[float32]()}
	if c.Collective == sched.Barrier {
		return c
	}
	if c.Collective.Reduces() {
		c.Op = kernel.Op(op.Sum)
	}
	in, out := c.Collective.Blocks(r.team.Size)
	// Memory that was never written is all one page of zeros, which would stay in the cache.
	for len(r.src)*elemSize < max(in, out)*p.block {
		r.dst, r.src = append(r.dst, 0), append(r.src, 1)
	}
	c.Dst, c.Src = element.Bytes(r.dst)[:out*p.block], element.Bytes(r.src)[:in*p.block]
	if p.operation.Uneven {
		r.makeUneven(&c, p.block)
	}
	return c
}

// makeUneven gives the ranks parts in the proportions 1 : 2 : ... : ranks, of which the longest is a block.
func (r *teamRig) makeUneven(c *engine.Call, block int) {
	c.Extra = &engine.Extra{Uneven: true}
	partedDst, partedSrc := c.Parted()
	length := func(rank int) int {
		if partedDst && partedSrc {
			rank = max(rank, r.team.Rank) // which both ends of a message agree on
		}
		return block / elemSize * (rank + 1) / r.team.Size * elemSize
	}
	cut := func(buffer []byte, parted bool) (own []byte, parts [][]byte) {
		if !parted {
			return buffer[:length(r.team.Rank)], nil
		}
		for rank := range r.team.Size {
			parts = append(parts, buffer[rank*block:][:length(rank)])
		}
		return nil, parts
	}
	c.Dst, c.Extra.DstParts = cut(c.Dst, partedDst)
	c.Src, c.Extra.SrcParts = cut(c.Src, partedSrc)
}
