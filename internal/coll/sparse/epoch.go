package sparse

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
)

// An Access is one operation on a range of a window.
//
// It is encoded as its update, doubled and with 1 added if it fetches; its offset; and its length, all as varints.
// Its operand follows, unless the update takes none.
type Access struct {
	Update        kernel.Update
	Fetches       bool // the origin gets what was there before
	Offset, Bytes int
}

func (a Access) appendTo(buf, operand []byte) []byte {
	kind := int(a.Update) << 1
	if a.Fetches {
		kind |= 1
	}
	return append(appendNumbers(buf, kind, a.Offset, a.Bytes), operand...)
}

// access reads one that covers whole elements of a window.
func (r *reader) access(windowBytes, elemSize int) (a Access, operand []byte) {
	kind := r.number(2*math.MaxUint8 + 1)
	a = Access{Update: kernel.Update(kind >> 1), Fetches: kind&1 != 0, Offset: r.number(windowBytes)}
	a.Bytes = r.number(windowBytes - a.Offset)
	if a.Update != kernel.Keep {
		operand = r.bytes(a.Bytes)
	}
	if a.Offset%elemSize != 0 || a.Bytes%elemSize != 0 {
		r.rest, r.bad = nil, true
	}
	return a, operand
}

// An epoch is the accesses that one rank makes between two fences. Its memory is reused.
type epoch struct {
	batches  []batch
	byTarget map[int]int // indexes of batches
	results  []result    // of the accesses that fetch, in their order
}

type result struct {
	batch int
	dst   []byte
}

// A batch is an epoch's accesses to one rank.
type batch struct {
	target   int
	accesses []byte
	fetched  int // bytes
	last     int // the index of its last result
	reply    []byte
}

func (e *epoch) record(target int, a Access, operand, dst []byte) {
	i, ok := e.byTarget[target]
	if !ok {
		if e.byTarget == nil {
			e.byTarget = map[int]int{}
		}
		i = len(e.batches)
		e.batches = slices.Grow(e.batches, 1)[:i+1]
		e.byTarget[target], e.batches[i].target = i, target
	}
	b := &e.batches[i]
	b.accesses = a.appendTo(b.accesses, operand)
	if a.Fetches {
		b.fetched, b.last = b.fetched+len(dst), len(e.results)
		e.results = append(e.results, result{i, dst})
	}
}

// direct returns the caller's buffer if a batch's reply can be received directly into it, and else nil.
// Results that overlap must be stored in their order, and looking for those must cost less than the copy.
func (e *epoch) direct(b *batch) []byte {
	const bytesPerLook = 64
	dst := e.results[b.last].dst
	if len(dst) != b.fetched || len(dst) < bytesPerLook*len(e.results) {
		return nil
	}
	for i, other := range e.results {
		if i != b.last && element.Overlap(dst, other.dst) {
			return nil
		}
	}
	return dst
}

// reset keeps the memory that was put to use. Were all kept, every batch would come to be as large as the largest.
func (e *epoch) reset() {
	const small = 4 << 10
	if len(e.batches) == 0 {
		return
	}
	all := e.batches[:cap(e.batches)]
	for i := range all {
		b := &all[i]
		if cap(b.accesses) > max(2*len(b.accesses), small) {
			b.accesses = nil
		}
		b.accesses, b.fetched, b.reply = b.accesses[:0], 0, nil
	}
	e.batches, e.results = e.batches[:0], emptied(e.results)
	clear(e.byTarget)
}
