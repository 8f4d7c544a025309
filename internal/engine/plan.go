package engine

import (
	"fmt"
	"hash/crc32"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// A chunk is the message length that a large call aims for: the longest that goes unasked, but no less than this.
	// It stays in the cache between being received, reduced and sent on.
	minChunk = 64 << 10
	// pipelineDepth is the number of segments in one slice of a pipeline.
	pipelineDepth = 32
	// maxCachedSteps bounds the memory of cached plans.
	maxCachedSteps = 1 << 15
)

// A plan is how to run one collective, a script or an errand. A large call runs as a series of slices, each a schedule for the
// next stretch of every block, so neither schedules nor working memory grow with the data.
type plan struct {
	// If one of these is set, nothing else is.
	script *script
	errand *errandPlan

	key        planKey
	algorithm  string         // as it was resolved
	protocol   sched.Protocol // of a routine, which has no schedules
	full, last *sched.Schedule
	count      int // elements in a block, unless it is uneven
	perSlice   int
	elemSize   int // in the caller's buffers
	perElement int // how many of the plan's elements make one of the caller's
	// reduction has only its Size if the Op is bound. A plan outlives its calls, so each of those brings its own functions.
	reduction kernel.Reduction
	bound     bool
	staged    bool // each slice is converted to another form, such as one that cannot overflow, and reduced in that
	// fingerprint sums up all that the ranks must agree on. Every message carries it.
	fingerprint uint32
	uneven      bool
	relays      bool // as [sched.Method] says
	sprints     bool // it is one slice, straight on the caller's buffers, and runs none of the caller's code
}

type planKey struct {
	bytes      int // in the shorter buffer
	root       int
	algorithm  sched.Algorithm
	elem       *element.Type
	op         kernel.Op // unbound, in the cache
	collective sched.Collective
	inPlace    bool
	uneven     bool
	widened    bool
}

type planCache struct {
	byKey map[planKey]*plan
	steps int
}

func (t *Team) plan(key planKey) (*plan, error) {
	cache, given := &t.plans, key.op
	key.op = given.Unbound()
	p := cache.byKey[key]
	if p != nil && !p.bound {
		return p, nil
	}
	reduction, err := reductionOf(key.collective, given, key.elem)
	if err != nil {
		return nil, err
	}
	if p == nil {
		if p, err = t.newPlan(key, reduction, given.IsBound()); err != nil {
			return nil, err
		}
		if cache.byKey == nil || cache.steps > maxCachedSteps {
			cache.byKey, cache.steps = map[planKey]*plan{}, 0
		}
		cache.byKey[key] = p
		cache.steps++
		if p.full != nil {
			cache.steps += len(p.full.Steps) + len(p.last.Steps)
		}
	}
	return p, nil
}

func reductionOf(c sched.Collective, o kernel.Op, elem *element.Type) (kernel.Reduction, error) {
	switch {
	case !c.Reduces():
		return kernel.Reduction{Size: elem.Size}, nil
	case o.IsAvg() && (c == sched.Scan || c == sched.ExScan):
		return kernel.Reduction{}, Invalid("a scan has no average; scan with op.Sum, and divide")
	}
	r, err := kernel.ForElement(o, elem)
	if err != nil {
		return r, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return r, nil
}

func (t *Team) newPlan(key planKey, reduction kernel.Reduction, bound bool) (*plan, error) {
	p := &plan{key: key, elemSize: key.unit(), bound: bound, uneven: key.uneven}
	p.perElement = key.elem.Size / p.elemSize
	reduction.Size /= p.perElement
	p.reduction = reduction
	p.staged = reduction.Widen != nil && !key.widened
	if key.widened {
		p.elemSize = reduction.Size
	}
	if bound {
		p.reduction = kernel.Reduction{Size: reduction.Size}
	}
	p.count = key.bytes / p.elemSize
	if key.collective == sched.AllToAll {
		p.count /= t.Size
	}
	choice, err := t.choose(key.algorithm, t.query(key, p.count*reduction.Size))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	p.algorithm = choice.Name
	agreed := fmt.Appendln(nil, t.id, key.collective, key.uneven, key.bytes, key.op, key.root, choice.Name)
	if key.collective.Reduces() {
		agreed = fmt.Append(agreed, p.elemSize)
	}
	p.fingerprint = crc32.ChecksumIEEE(agreed) ^ key.elem.Signature // so that a rank can tell if only the type differs
	p.protocol = choice.Protocol
	if !key.collective.Sparse() {
		t.schedule(p, key, choice)
		p.sprints = p.count <= p.perSlice && !p.staged && !p.uneven && !bound
	}
	return p, nil
}

// unit returns the bytes in one of the plan's elements. It is as small as can be, so that ranks which give the same
// numbers as arrays, structs or a flat slice cut them alike.
func (key planKey) unit() int {
	switch number := key.elem.Uniform(); {
	case key.collective.Sparse():
		return key.elem.Size
	case key.collective.Reduces():
		return key.op.Operand(key.elem).Size
	case number != nil:
		return number.Size
	}
	return 1
}

// order returns the least that the call's reduction needs.
func (key planKey) order() sched.Order {
	switch {
	case key.op.IsReproducible():
		return sched.FixedOrder
	case key.collective.Reduces() && !key.op.Commutes():
		return sched.RankOrder
	}
	return sched.AnyOrder
}

func (t *Team) query(key planKey, blockBytes int) sched.Query {
	return sched.Query{
		Collective: key.collective, Ranks: t.Size, Bytes: blockBytes, Order: key.order(), Uneven: key.uneven,
		Shared: t.shared, Crowded: t.engine.AnyCrowded, Placement: t.placed(),
	}
}

// Chunk returns the length of a pipeline's segments, unless its algorithm sets one.
func (t *Team) Chunk() int { return max(t.engine.limits.eager, minChunk) }

// schedule decides the length of a plan's slices, and writes their schedules.
func (t *Team) schedule(p *plan, key planKey, choice sched.Choice) {
	size := p.reduction.Size
	chunk := t.Chunk()
	if choice.Segment > 0 && choice.Split == sched.BySegment {
		chunk = min(choice.Segment, maxSlice)
	}
	p.perSlice = max(t.sliceBytes(key.collective, choice.Split, chunk)/size, 1)
	build := func(count, stride, elemSize int) *sched.Schedule {
		return sched.Build(sched.Shape{
			Collective: key.collective, Rank: t.Rank, Size: t.Size, Root: key.root, InPlace: key.inPlace && !p.staged,
			ElemSize: elemSize, Count: count, Stride: stride, Segment: max(chunk/size, 1),
			Order: key.order(), Uneven: key.uneven, Placement: t.placed(),
		}, choice.Write)
	}
	if p.uneven {
		p.full, p.relays = build(1, 1, 1), choice.Relays
		p.last = p.full
		return
	}
	slice := func(count int) *sched.Schedule {
		if in, out := key.collective.Blocks(t.Size); max(in, out) > 1 && !p.staged {
			return build(count, p.count, size)
		}
		return build(count, count, size)
	}
	p.full = slice(min(p.count, p.perSlice))
	p.last = p.full
	if rest := p.count % p.perSlice; p.count > p.perSlice && rest > 0 {
		p.last = slice(rest)
	}
}

// A schedule's scratch is a few times its slice. Many ranks get more, lest their messages become tiny.
const minSlice, maxSlice = 2 << 20, 8 << 20

// sliceBytes returns how much of each block one slice covers.
func (t *Team) sliceBytes(c sched.Collective, split sched.Split, chunk int) int {
	limit := min(max(t.Size*minChunk, minSlice, chunk), maxSlice)
	switch split {
	case sched.ByRank:
		chunk *= t.Size
	case sched.BySegment:
		chunk *= pipelineDepth
	case sched.ByWave:
		return maxSlice // the network rests between slices
	}
	in, out := c.Blocks(t.Size)
	return min(chunk, limit/max(in, out))
}
