// Package plan decides how to run a collective: it checks the arguments, picks the algorithm, has that write the schedules,
// and cuts a large call into fragments. It does no I/O.
package plan

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// A chunk is the message length that a large call aims for: the eager limit, but no less than this.
	// It stays in the cache between being received, reduced and sent on.
	minChunk = 64 << 10
	// fetchChunk is long enough for a single copy, and fits a ring twice if that is not made.
	fetchChunk = 512 << 10
	// pipelineDepth is the number of segments in one fragment of a pipeline.
	pipelineDepth = 32
	// A schedule's scratch is a few times its fragment. Many ranks get longer ones, so that their messages do not become tiny.
	minFragment, maxFragment = 2 << 20, 8 << 20
	// MaxWindow is how many consecutive fragments can be told apart.
	MaxWindow       = 128
	tagsPerFragment = (p2p.MaxStepTag + 1) / MaxWindow
	// stepBytes is about what the engine needs for a step.
	stepBytes = 300
	// maxWindowMemory bounds the working memory of the fragments under way, unless one needs more.
	maxWindowMemory = 24 << 20
)

// A Plan is how to run all collectives that have one [Key]. It does not change. A large call runs as a series of fragments,
// each a schedule for the next stretch of every block, so neither schedules nor working memory grow with the data.
type Plan struct {
	Key
	Chosen   string         // the name of the algorithm
	Protocol sched.Protocol // of a sparse collective, which has no schedules
	// Fingerprint sums up all that the ranks must agree on. Every message carries it.
	Fingerprint uint32
	// Reduction has only its Size if the Op is Bound to the user's data. A plan outlives its calls, so each of those brings its own.
	Reduction kernel.Reduction
	Bound     bool
	// Exchanges is set if the ranks share memory, and all send at once what may be worth a single copy.
	Exchanges bool
	// Direct is the schedule, if that is one fragment straight on the caller's buffers, and runs none of the caller's code.
	Direct *sched.Schedule

	full, last  *sched.Schedule
	count       int // elements in a block, unless it is uneven
	perFragment int
	maxWindow   int  // how many fragments may be under way
	perFlight   int  // the bytes that one has in flight on a link
	elemSize    int  // in the caller's buffers
	perElement  int  // how many of the plan's elements make one of the caller's
	widens      bool // each fragment is converted to another form, such as one that cannot overflow, and reduced in that
	relays      bool // as [sched.Method] says
}

// A Key is all that a plan depends on.
type Key struct {
	bytes      int // in the shorter buffer
	Root       int
	Algorithm  sched.Algorithm // that the caller asked for
	elem       *element.Type
	Op         kernel.Op // unbound
	Collective sched.Collective
	Uneven     bool
	inPlace    bool
	widened    bool
	Listed     bool
}

// Bytes returns the length of the shorter buffer of an even call.
func (p *Plan) Bytes() int { return p.bytes }

// Scatters reports whether a region of the schedules may lie in several slices.
func (p *Plan) Scatters() bool { return p.Listed && !p.widens }

// Elements returns how many of the caller's elements so many bytes of its buffers hold.
func (p *Plan) Elements(bytes int) int { return bytes / p.elemSize / p.perElement }

// ElementsSent is Elements for the bytes of a message.
func (p *Plan) ElementsSent(bytes int) int { return bytes / p.Reduction.Size / p.perElement }

// Window returns how many fragments should be under way, to keep so many bytes in flight on a link.
func (p *Plan) Window(inFlight int) int {
	if p.maxWindow <= 1 {
		return 1
	}
	return min(1+inFlight/p.perFlight, p.maxWindow)
}

// unit returns the bytes in one of the plan's elements. It is as small as can be, so that ranks which give the same
// numbers as arrays, structs or a flat slice cut them alike.
func (key *Key) unit() int {
	switch number := key.elem.Uniform(); {
	case key.Collective.Sparse():
		return key.elem.Size
	case key.Collective.Reduces():
		return key.Op.Operand(key.elem).Size
	case number != nil:
		return number.Size
	}
	return 1
}

// order returns the least that the call's reduction needs.
func (key *Key) order() sched.Order {
	switch {
	case key.Op.IsReproducible():
		return sched.FixedOrder
	case key.Collective.Reduces() && !key.Op.Commutes():
		return sched.RankOrder
	}
	return sched.AnyOrder
}

// rounds reports whether the result may depend on how the operands are bracketed.
func (key *Key) rounds() bool {
	number := key.elem.Uniform()
	return key.Collective.Reduces() && (key.Op.IsUser() || number == nil || number.Number > datatype.Uint64)
}

func (pl *Planner) newPlan(key Key, reduction kernel.Reduction, bound bool) (*Plan, error) {
	p := &Plan{Key: key, elemSize: key.unit(), Bound: bound, widens: reduction.Widen != nil && !key.widened}
	p.perElement = key.elem.Size / p.elemSize
	reduction.Size /= p.perElement
	p.Reduction = reduction
	if key.widened {
		p.elemSize = reduction.Size
	}
	if bound {
		p.Reduction = kernel.Reduction{Size: reduction.Size}
	}
	p.count = key.bytes / p.elemSize
	if key.Collective == sched.AllToAll {
		p.count /= pl.Group.Size
	}
	choice, err := pl.choose(key.Algorithm, pl.Query(p))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", call.ErrInvalid, err)
	}
	p.Chosen, p.Protocol = choice.Name, choice.Protocol
	agreed := fmt.Appendln(nil, pl.Group.ID, key.Collective, key.Uneven, key.bytes, key.Op, key.Root, choice.Name)
	if key.Collective.Reduces() {
		agreed = fmt.Append(agreed, p.elemSize)
	}
	p.Fingerprint = crc32.ChecksumIEEE(agreed) ^ key.elem.Signature // so that a rank can tell if only the type differs
	if !key.Collective.Sparse() {
		pl.schedule(p, choice)
	}
	return p, nil
}

// schedule decides the length of a plan's fragments, and writes their schedules.
func (pl *Planner) schedule(p *Plan, choice sched.Choice) {
	size, chunk := p.Reduction.Size, pl.Chunk()
	if choice.Segment > 0 && choice.Split == sched.BySegment {
		chunk = min(choice.Segment, maxFragment)
	}
	p.perFragment = max(pl.fragmentBytes(p.Collective, choice.Split, chunk)/size, 1)
	p.Exchanges = choice.Split == sched.ByFetch && pl.Shared && min(p.count, p.perFragment)*size >= p2p.MinFetch
	cache := pl.Cache
	if p.rounds() {
		cache = nil // a rerun on other cores must give the same bits
	}
	build := func(count, stride, elemSize int) *sched.Schedule {
		return sched.Build(sched.Shape{
			Collective: p.Collective, Rank: pl.Group.Rank, Size: pl.Group.Size, Root: p.Root, InPlace: p.inPlace && !p.widens,
			ElemSize: elemSize, Count: count, Stride: stride, Segment: max(chunk/size, 1),
			Order: p.order(), Uneven: p.Uneven, Placement: pl.placed(), Cache: cache,
		}, choice.Write)
	}
	if p.Uneven {
		// The schedule is for blocks of one element, and element i of a buffer stands for its part i. So it serves all lengths.
		p.full, p.relays = build(1, 1, 1), choice.Relays
		p.last = p.full
		pl.limitWindow(p, choice.Split, chunk, p.full.Scratch*p.perFragment*size)
		return
	}
	fragment := func(count int) *sched.Schedule {
		if in, out := p.Collective.Blocks(pl.Group.Size); max(in, out) > 1 && !p.widens {
			return build(count, p.count, size)
		}
		return build(count, count, size)
	}
	p.full = fragment(min(p.count, p.perFragment))
	p.last = p.full
	if rest := p.count % p.perFragment; p.count > p.perFragment && rest > 0 {
		p.last = fragment(rest)
	}
	pl.limitWindow(p, choice.Split, chunk, p.full.Scratch)
	if p.count <= p.perFragment && !p.widens && !p.Bound && !p.Exchanges && !p.Listed {
		p.Direct = p.full
	}
}

// limitWindow decides how many of a plan's fragments may be under way, if each has so much scratch.
func (pl *Planner) limitWindow(p *Plan, split sched.Split, chunk, memory int) {
	// A tag that is too high for its fragment is so on both ends of its link, which then both take one fragment at a time.
	overflows := func(s sched.Step) bool { return s.Tag >= tagsPerFragment }
	if pl.placed().Hosts() == 1 || slices.ContainsFunc(p.full.Steps, overflows) || slices.ContainsFunc(p.last.Steps, overflows) {
		return
	}
	bytes := p.perFragment * p.Reduction.Size
	if blocks, _ := p.Collective.Blocks(pl.Group.Size); p.widens {
		memory += (blocks + 1) * bytes
	}
	memory += len(p.full.Steps) * stepBytes
	p.maxWindow, p.perFlight = min(maxWindowMemory/max(memory, 1), MaxWindow), min(chunk, bytes)
	if split == sched.BySegment {
		p.perFlight = bytes / 2 // so that the next has begun before this has drained
	}
	p.perFlight = max(p.perFlight, 1)
}

// fragmentBytes returns how much of each block one fragment covers.
func (pl *Planner) fragmentBytes(c sched.Collective, split sched.Split, chunk int) int {
	ranks := pl.Group.Size
	limit := min(max(ranks*minChunk, minFragment, chunk), maxFragment)
	switch split {
	case sched.ByRank:
		chunk *= ranks
	case sched.BySegment:
		chunk *= pipelineDepth
	case sched.ByFetch:
		if pl.Shared {
			chunk = fetchChunk
		}
	}
	in, out := c.Blocks(ranks)
	return min(chunk, limit/max(in, out))
}
