package plan

import (
	"cmp"
	"math/bits"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// maxCachedSteps bounds the memory of cached plans.
const maxCachedSteps = 1 << 15

// Config describes a communicator. All its members must agree on it, but for their own rank.
type Config struct {
	Group          *call.Group
	Host           func(rank int) int32 // the same number for members that share a host
	Cache          func(rank int) int32 // likewise for those of a host that share a cache
	Shared         bool                 // every pair of members shares memory
	Oversubscribed bool                 // some host of the job has more ranks than cores
	Far            *bool                // as in [sched.Query]; it is set before the first collective
	EagerLimit     int
	Overlaps       *call.Overlaps // working memory
}

// A Planner makes the plans of one communicator. Given equal calls and equal tuning tables, the planners of all members
// make plans that fit together and have one fingerprint. A repeated call costs it no allocation.
type Planner struct {
	Config
	table     *tuning.Table
	placement *sched.Placement // nil until a plan needs it
	plans     map[Key]*Plan
	steps     int // in plans
	recent    recents
}

// Recent returns the plan of a call that has lately been found valid, or nil. It is quicker than Plan.
func (pl *Planner) Recent(c *call.Call) *Plan { return pl.recent.find(c) }

// Plan checks a collective that is not malformed, and returns its plan.
func (pl *Planner) Plan(c *call.Call) (*Plan, error) {
	if p := pl.Recent(c); p != nil {
		return p, nil
	}
	key, err := pl.keyOf(c)
	if err != nil {
		return nil, err
	}
	p := pl.plans[key]
	if p == nil || p.Bound {
		reduction, err := c.Reduction()
		if err != nil {
			return nil, err
		}
		if p == nil {
			if p, err = pl.newPlan(key, reduction, c.Op.IsBound()); err != nil {
				return nil, err
			}
			pl.keep(p)
		}
	}
	if c.Extra == nil && !p.Bound {
		pl.recent.add(c, p)
	}
	return p, nil
}

func (pl *Planner) keyOf(c *call.Call) (key Key, err error) {
	key = Key{Collective: c.Collective, elem: c.Elem, Op: c.Op.Unbound(), Algorithm: c.Algorithm}
	rank, size := pl.Group.Rank, pl.Group.Size
	if c.Collective.Sparse() {
		key.bytes = len(c.Dst) // its operation checks the rest
		return key, nil
	}
	if c.Collective.Rooted() {
		if err = call.CheckRoot(c, size); err != nil {
			return key, err
		}
		key.Root = c.Peer
	}
	if c.Extra != nil {
		key.Uneven, key.widened = c.Extra.Uneven, c.Extra.Widened
	}
	if list := c.List(); list != nil {
		key.bytes, key.Listed = list.Bytes(), true
		key.inPlace, err = call.CheckLists(c, rank, pl.Overlaps)
	} else if key.Uneven {
		// Rounding keeps plans few, however the lengths vary. A forced algorithm's limit needs the true length.
		key.bytes = longest(c.SharedParts())
		if key.bytes > 0 && !c.Algorithm.Forced() {
			key.bytes = 1 << bits.Len(uint(key.bytes-1))
		}
		key.inPlace, err = call.CheckParts(c, rank, size, pl.Overlaps)
	} else if key.bytes, err = call.CheckLengths(c, rank, size); err == nil {
		key.inPlace, err = call.CheckInPlace(c, rank)
	}
	return key, err
}

func longest(parts [][]byte) (n int) {
	for _, part := range parts {
		n = max(n, len(part))
	}
	return n
}

func (pl *Planner) keep(p *Plan) {
	if pl.plans == nil || pl.steps > maxCachedSteps {
		pl.plans, pl.steps = map[Key]*Plan{}, 0
	}
	pl.plans[p.Key] = p
	pl.steps++
	if p.full != nil {
		pl.steps += len(p.full.Steps) + len(p.last.Steps)
	}
}

// Table returns the tuning table, which may be nil.
func (pl *Planner) Table() *tuning.Table { return pl.table }

// SetTable changes the tuning table, and drops the cached plans.
func (pl *Planner) SetTable(table *tuning.Table) {
	pl.table, pl.plans, pl.recent = table, nil, recents{}
}

// Shape returns what the communicator's tuning depends on.
func (pl *Planner) Shape() tuning.Shape {
	return tuning.Shape{Ranks: pl.Group.Size, Hosts: pl.placed().Hosts(), Shared: pl.Shared, Oversubscribed: pl.Oversubscribed}
}

// Query returns what the choice of a plan's algorithm goes by.
func (pl *Planner) Query(p *Plan) sched.Query {
	return sched.Query{
		Collective: p.Collective, Ranks: pl.Group.Size, Bytes: p.count * p.Reduction.Size, Order: p.order(), Uneven: p.Uneven,
		Shared: pl.Shared, Oversubscribed: pl.Oversubscribed, Placement: pl.placed(),
		Far: pl.Far != nil && *pl.Far && !p.rounds(), // a rerun must give the same bits, whatever it measures
	}
}

// Chunk returns the length of a pipeline's segments, unless its algorithm sets one.
func (pl *Planner) Chunk() int { return max(pl.EagerLimit, minChunk) }

// choose returns how to do a call that asks for an algorithm, which may be none.
func (pl *Planner) choose(asked sched.Algorithm, q sched.Query) (sched.Choice, error) {
	if auto := sched.Algorithm(algo.Auto); asked == (sched.Algorithm{}) || asked == auto {
		asked = cmp.Or(pl.table.Pick(pl.Shape(), q), auto)
	}
	return asked.Choose(q)
}

func (pl *Planner) placed() *sched.Placement {
	if pl.placement == nil {
		pl.placement = sched.Place(pl.Group.Size, pl.Host)
	}
	return pl.placement
}
