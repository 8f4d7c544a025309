package sparse

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/tutti/tutti/internal/engine"
)

// A reducer is one run of a sparse reduce-scatter. It routes the blocks, and combines those for one rank where they meet.
//
// The blocks that meet come from neighbours on the ring. So sorting them by source keeps rank order, if those that
// start above their destination, and wrap round, are kept from the others until they have arrived.
type reducer struct {
	post    *engine.Post
	router  router
	started bool
}

var reducers = sync.Pool{New: func() any { return new(reducer) }}

func beginReducing(p *engine.Post, to []int) *reducer {
	r := reducers.Get().(*reducer)
	r.post, r.started = p, false
	r.router.begin(p, p.Protocol().Radix, math.MaxInt)
	for i, block := range p.Call.Extra.SrcParts {
		if !p.Call.Op.IsAvg() {
			block = r.widened(block, p.Size)
		}
		r.router.held = append(r.router.held, message{to: to[i], from: p.Rank, size: len(block), data: block})
	}
	return r
}

// Turn implements [engine.Run].
func (r *reducer) Turn() bool {
	if r.started {
		if err := r.collect(); err != nil {
			r.post.Fail(err)
			return false
		}
	}
	r.started = true
	slices.SortFunc(r.router.held, func(a, b message) int { return cmp.Or(cmp.Compare(a.to, b.to), bySource(a, b)) })
	if r.router.isPastLast() {
		r.finish()
		r.post = nil
		r.router.end()
		reducers.Put(r)
		return false
	}
	// A mean needs the number of blocks before it starts, and reproducible brackets must not depend on the radix.
	if o := r.post.Call.Op; !o.IsAvg() && !o.IsReproducible() {
		r.combineHeld(o.Commutes())
	}
	if !r.post.Failed() { // the reduction may have panicked
		r.router.forward(r.post)
	}
	return true
}

func (r *reducer) collect() error {
	if err := r.router.collect(r.post.Arrivals()); err != nil {
		return err
	}
	size := len(r.post.Call.Dst)
	if !r.post.Call.Op.IsAvg() {
		size = r.widenedSize()
	}
	if i := slices.IndexFunc(r.router.held, func(m message) bool { return m.size != size }); i >= 0 {
		return malformed(r.router.held[i].from)
	}
	return nil
}

func (r *reducer) combineHeld(commutes bool) {
	held := r.router.held
	kept := held[:0]
	for rest := held; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n].to == first.to && (commutes || rest[n].from > first.to == (first.from > first.to)) {
			n++
		}
		first.data = r.fold(rest[:n])
		kept, rest = append(kept, first), rest[n:]
	}
	clear(held[len(kept):])
	r.router.held = kept
}

// fold combines blocks from the left. It writes none of them, since some are the caller's.
func (r *reducer) fold(blocks []message) []byte {
	total := blocks[0].data
	if len(blocks) == 1 {
		return total
	}
	into := r.post.Memory(len(total))
	for _, m := range blocks[1:] {
		r.post.Reduction().Combine(into, total, m.data)
		total = into
	}
	return total
}

func (r *reducer) finish() {
	blocks, ranks := r.router.held, r.post.Size
	if flag := r.post.Call.Extra.Flag; flag != nil {
		*flag = len(blocks) > 0
	}
	if len(blocks) == 0 {
		return
	}
	if r.post.Call.Op.IsAvg() {
		ranks = len(blocks)
		for i := range blocks {
			blocks[i].data = r.widened(blocks[i].data, ranks)
		}
	}
	switch total, narrow := r.fold(blocks), r.post.Reduction().Narrow; {
	case r.post.Failed():
	case narrow != nil:
		narrow(r.post.Call.Dst, total, ranks)
	default:
		copy(r.post.Call.Dst, total)
	}
}

func (r *reducer) widenedSize() int {
	return len(r.post.Call.Dst) / r.post.Call.Elem.Size * r.post.Reduction().Size
}

// widened returns a block in the form in which it is combined.
func (r *reducer) widened(block []byte, ranks int) []byte {
	widen := r.post.Reduction().Widen
	if widen == nil {
		return block
	}
	wide := r.post.Memory(r.widenedSize())
	widen(wide, block, ranks)
	return wide
}
