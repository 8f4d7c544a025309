package sparse

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/kernel"
)

// An Access is one operation on a stretch of a window.
//
// It travels as its update, doubled and with 1 added if it fetches; its offset; and its length, all as varints.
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
	if a.Bytes = r.number(windowBytes - a.Offset); a.Update != kernel.Keep {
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
}

// A batch is an epoch's accesses to one rank.
type batch struct {
	target   int
	accesses []byte
	results  [][]byte // of those that fetch
	reply    []byte
}

func (e *epoch) record(target int, a Access, operand, result []byte) {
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
	if b.accesses = a.appendTo(b.accesses, operand); a.Fetches {
		b.results = append(b.results, result)
	}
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
		b.accesses, b.results, b.reply = b.accesses[:0], emptied(b.results), nil
	}
	e.batches = e.batches[:0]
	clear(e.byTarget)
}
