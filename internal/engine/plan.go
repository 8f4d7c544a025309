package engine

import (
	"fmt"
	"hash/crc32"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/kernel"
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

// A plan is how to run one collective. A large call runs as a series of slices, each a schedule for the next stretch
// of every block, so neither schedules nor working memory grow with the data.
type plan struct {
	full, last *sched.Schedule
	count      int // elements in a block
	perSlice   int
	reduction  kernel.Reduction
	// fingerprint sums up all that the ranks must agree on. Every message carries it.
	fingerprint uint32
}

type planKey struct {
	bytes      int // in the shorter buffer
	root       int
	algorithm  sched.Algorithm
	collective sched.Collective
	typ        datatype.Type
	op         kernel.Op
	inPlace    bool
}

type planCache struct {
	byKey   map[planKey]*plan
	steps   int
	lastKey planKey
	last    *plan
}

func (e *Engine) plan(key planKey) (*plan, error) {
	cache := &e.plans
	if key == cache.lastKey {
		return cache.last, nil
	}
	p := cache.byKey[key]
	if p == nil {
		var err error
		if p, err = e.newPlan(key); err != nil {
			return nil, err
		}
		if cache.byKey == nil || cache.steps > maxCachedSteps {
			cache.byKey, cache.steps = map[planKey]*plan{}, 0
		}
		cache.byKey[key] = p
		cache.steps += 1 + len(p.full.Steps) + len(p.last.Steps)
	}
	cache.lastKey, cache.last = key, p
	return p, nil
}

func (e *Engine) newPlan(key planKey) (*plan, error) {
	p := &plan{count: key.bytes / key.typ.Size(), reduction: kernel.Reduction{Size: key.typ.Size()}}
	if key.collective == sched.AllToAll {
		p.count /= e.Size
	}
	if key.collective.Reduces() {
		var err error
		if p.reduction, err = kernel.For(key.op, key.typ); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	elemSize := p.reduction.Size

	algorithm := key.algorithm
	if algorithm == (sched.Algorithm{}) {
		algorithm = sched.Algorithm(algo.Auto)
	}
	algorithm = algorithm.Resolve(sched.Query{
		Collective: key.collective, Ranks: e.Size, Bytes: p.count * elemSize, Shared: e.Shared,
	})
	method, ok := algorithm.Method(key.collective)
	if !ok {
		return nil, invalid("algorithm %s has no %s; choose from %v", algorithm, key.collective, algo.For(key.collective.String()))
	}

	chunk := max(e.limits.eager, minChunk)
	p.perSlice = max(e.sliceBytes(key.collective, method.Split, chunk)/elemSize, 1)
	build := func(count int) *sched.Schedule {
		shape := sched.Shape{
			Collective: key.collective, Rank: e.Rank, Size: e.Size, Root: key.root,
			ElemSize: elemSize, Count: count, Stride: count, Segment: chunk / elemSize,
		}
		if !p.staged() {
			shape.InPlace = key.inPlace
			if in, out := key.collective.Blocks(e.Size); max(in, out) > 1 {
				shape.Stride = p.count
			}
		}
		return sched.Build(shape, method.Write)
	}
	p.full = build(min(p.count, p.perSlice))
	p.last = p.full
	if rest := p.count % p.perSlice; p.count > p.perSlice && rest > 0 {
		p.last = build(rest)
	}
	p.fingerprint = crc32.ChecksumIEEE(fmt.Append(nil, key.collective, p.count, key.typ, key.op, key.root, algorithm))
	return p, nil
}

// sliceBytes returns how much of each block one slice covers.
func (e *Engine) sliceBytes(c sched.Collective, split sched.Split, chunk int) int {
	switch split {
	case sched.ByRank:
		chunk *= e.Size
	case sched.BySegment:
		chunk *= pipelineDepth
	}
	// A schedule's scratch is a few times its slice. Many ranks get more, lest their messages become tiny.
	limit := min(max(e.Size*minChunk, 2<<20), 8<<20)
	in, out := c.Blocks(e.Size)
	return min(chunk, limit/max(in, out))
}

// staged reports whether each slice is converted to a form that cannot overflow, and reduced in that form.
func (p *plan) staged() bool { return p.reduction.Widen != nil }

// combine reduces this rank's data with a peer's, the lower rank's first.
func (p *plan) combine(with *peer, dst, ours, theirs []byte) {
	if with.lower {
		ours, theirs = theirs, ours
	}
	p.reduction.Combine(dst, ours, theirs)
}
