package sparse

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/tutti/tutti/internal/engine/call"
)

// A reducer is one run of a sparse reduce-scatter. It routes the blocks, and combines those for one rank where they meet.
//
// The blocks that meet come from neighbours on the ring. So sorting them by source keeps rank order, if those that
// start above their destination, and wrap round, are kept from the others until they have arrived.
type reducer struct {
	task   call.Task
	router router
	to     []int
}

var reducers = sync.Pool{New: func() any { return new(reducer) }}

func (r *reducer) begin(t call.Task) {
	r.task = t
	r.router.begin(t, t.Protocol().Radix, math.MaxInt)
	for i, block := range t.Call().Extra.SrcParts {
		if !t.Call().Op.IsAvg() {
			block = r.widened(block, t.Group().Size)
		}
		r.router.held = append(r.router.held, message{to: r.to[i], from: t.Group().Rank, size: len(block), data: block})
	}
}

// End implements [call.Run].
func (r *reducer) End() {
	r.task, r.to = nil, nil
	r.router.end()
	reducers.Put(r)
}

// Advance implements [call.Run].
func (r *reducer) Advance(t call.Task) bool {
	if r.task == nil {
		r.begin(t)
	} else if err := r.collect(); err != nil {
		t.Fail(err)
		return false
	}
	slices.SortFunc(r.router.held, func(a, b message) int { return cmp.Or(cmp.Compare(a.to, b.to), bySource(a, b)) })
	if r.router.isPastLast() {
		r.finish()
		return false
	}
	// A mean needs the number of blocks before it starts, and a reproducible order of operations must not depend on the radix.
	if o := r.task.Call().Op; !o.IsAvg() && !o.IsReproducible() {
		r.combineHeld(o.Commutes())
	}
	r.router.forward(t)
	return true
}

func (r *reducer) collect() error {
	if err := r.router.collect(r.task.Arrivals()); err != nil {
		return err
	}
	size := len(r.task.Call().Dst)
	if !r.task.Call().Op.IsAvg() {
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
	into := r.task.Memory(len(total))
	for _, m := range blocks[1:] {
		r.task.Reduction().Combine(into, total, m.data)
		total = into
	}
	return total
}

func (r *reducer) finish() {
	blocks, ranks := r.router.held, r.task.Group().Size
	if flag := r.task.Call().Extra.Flag; flag != nil {
		*flag = len(blocks) > 0
	}
	if len(blocks) == 0 {
		return
	}
	if r.task.Call().Op.IsAvg() {
		ranks = len(blocks)
		for i := range blocks {
			blocks[i].data = r.widened(blocks[i].data, ranks)
		}
	}
	switch total, narrow := r.fold(blocks), r.task.Reduction().Narrow; {
	case r.task.Failed():
	case narrow != nil:
		narrow(r.task.Call().Dst, total, ranks)
	default:
		copy(r.task.Call().Dst, total)
	}
}

func (r *reducer) widenedSize() int {
	return len(r.task.Call().Dst) / r.task.Call().Elem.Size * r.task.Reduction().Size
}

// widened returns a block in the form in which it is combined.
func (r *reducer) widened(block []byte, ranks int) []byte {
	widen := r.task.Reduction().Widen
	if widen == nil {
		return block
	}
	wide := r.task.Memory(r.widenedSize())
	widen(wide, block, ranks)
	return wide
}
