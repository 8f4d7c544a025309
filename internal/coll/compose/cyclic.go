package compose

import (
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A distribution is one array spread over the images block-cyclically: in each round, every image gets the next block.
//
// Each image folds its block of every round into one element. Combining those across the images gives each round's
// total and, for a scan, what precedes each block within its round. So only one element per block is sent.
type distribution struct {
	block, images int
	skipped       int // positions before the first element, fewer than a round has
	length        int
}

func (d distribution) rounds() int {
	return (d.skipped + d.length + d.block*d.images - 1) / (d.block * d.images)
}

// countIn returns how many elements an image has of a round.
func (d distribution) countIn(image, round int) int {
	start := (round*d.images + image) * d.block
	return max(min(start+d.block, d.skipped+d.length)-max(start, d.skipped), 0)
}

// count returns how many elements an image has in all.
func (d distribution) count(image int) int {
	upTo := func(end int) int {
		return end/(d.block*d.images)*d.block + min(max(end%(d.block*d.images)-image*d.block, 0), d.block)
	}
	return upTo(d.skipped+d.length) - upTo(d.skipped)
}

// cyclic is one rank's part in a block-cyclic reduction or scan.
type cyclic struct {
	*Images
	distribution distribution
	calls        []call.Call
	converters   []converter
	optionals
	combining call.Call // the first call, with the type and operation of optionals
}

func (m *Modifiers) writeCyclic(s *script, calls []call.Call, im *Images) error {
	if err := m.checkCyclic(s, calls, im); err != nil {
		return err
	}
	converters, err := convertersOf(s, calls, im.Total())
	if err != nil {
		return err
	}
	k := &cyclic{Images: im, calls: calls, converters: converters, combining: calls[0]}
	k.optionals = optionals{converters[0].Size, converters[0].Combine}
	k.combining.Elem = element.Opaque(k.size + 1)
	k.combining.Op = kernel.Cyclic(k.combining.Elem, k.combineOptionals, calls[0].Op)
	k.distribution = distribution{block: m.Block, images: im.Total(), skipped: m.Offset % (m.Block * im.Total())}

	own, lengths := make([]int64, len(calls)), make([]int64, im.Total())
	for i := range calls {
		own[i] = int64(len(calls[i].Src) / calls[i].Elem.Size)
	}
	s.Agree("%s in blocks of %d from %d", calls[0].Collective, m.Block, m.Offset)
	s.Run(uneven(bytesCall(sched.AllGather, element.Bytes(own)), im.cut(element.Bytes(lengths)), nil))
	s.Try(func() error { return k.setLength(lengths) })
	s.Later(k.write)
	return nil
}

func (m *Modifiers) checkCyclic(s *script, calls []call.Call, im *Images) error {
	switch c := &calls[0]; {
	case !c.Collective.Reduces() || c.Collective == sched.ReduceScatter || c.Collective.Sparse():
		return call.Invalid("only Reduce, AllReduce, Scan and ExScan can be block-cyclic; remove Cyclic")
	case m.Block < 1 || m.Block > math.MaxInt/4/im.Total() || m.Offset < 0:
		return call.Invalid("Cyclic has block %d and offset %d; give a block from 1 to %d, and an offset from 0",
			m.Block, m.Offset, math.MaxInt/4/im.Total())
	case c.Op.IsAvg():
		return call.Invalid("a block-cyclic array has no average; use op.Sum, and divide")
	}
	for i := range calls {
		if isScan(&calls[i]) {
			s.Uses(i, calls[i].Dst, nil, true) // image 0 writes too
		}
	}
	if err := im.checkCalls(s, calls); err != nil {
		return err
	}
	for i := range calls {
		c := &calls[i]
		if isScan(c) {
			if _, err := call.CheckLengths(c, 0, 1); err != nil {
				return err
			}
		} else if c.Writes(im.First[s.Rank]+i) && len(c.Dst) != c.Elem.Size {
			return call.Invalid("dst has %d elements; a block-cyclic array reduces to one, so give it 1", len(c.Dst)/c.Elem.Size)
		}
	}
	return nil
}

func isScan(c *call.Call) bool { return c.Collective == sched.Scan || c.Collective == sched.ExScan }

func bytesCall(kind sched.Collective, src []byte) call.Call {
	return call.Call{Collective: kind, Elem: element.Byte, Src: src}
}

// setLength adds up the images' lengths, and checks that they are what the distribution gives.
func (k *cyclic) setLength(lengths []int64) error {
	d := &k.distribution
	d.length = 0
	for _, n := range lengths {
		d.length += int(n)
	}
	for image, n := range lengths {
		if want := d.count(image); int(n) != want {
			return fmt.Errorf("%w: of %d elements in blocks of %d, rank or image %d should hold %d, and its src has %d",
				call.ErrMismatch, d.length, d.block, image, want, n)
		}
	}
	return nil
}

func (k *cyclic) write(s *script) {
	first, c := k.First[s.Rank], k.combining
	wide, sums := make([][]byte, len(k.calls)), make([][]byte, len(k.calls))
	for i := range k.calls {
		wide[i], sums[i] = k.converters[i].widened(s, k.calls[i].Src), s.Memory(k.distribution.rounds()*(k.size+1))
		s.Local(func() { k.foldBlocks(sums[i], wide[i], first+i) })
	}
	f := k.newFold(s, c, k.combineOptionals, sums)
	if !isScan(&c) {
		totals := f.total(c.Collective)
		s.Local(func() { k.finishReduction(totals, first) })
		return
	}
	before := f.before()
	f.call.Algorithm = sched.Algorithm{} // the caller's is one for scans
	totals := f.total(sched.AllReduce)
	s.Local(func() {
		for i := range k.calls {
			k.finishScan(i, first+i, wide[i], totals, before[i])
		}
	})
}

func (k *cyclic) foldBlocks(sums, elements []byte, image int) {
	clear(sums)
	for round := range k.distribution.rounds() {
		for range k.distribution.countIn(image, round) {
			k.add(k.optional(sums, round), elements)
			elements = elements[k.size:]
		}
	}
}

func (k *cyclic) finishReduction(totals []byte, first int) {
	var sum []byte
	for i := range k.calls {
		if !k.calls[i].Writes(first+i) || k.distribution.length == 0 {
			continue
		}
		if sum == nil {
			sum = make([]byte, k.size+1)
			for round := range k.distribution.rounds() {
				k.combineOptionals(sum, sum, k.optional(totals, round))
			}
		}
		k.converters[i].narrow(k.calls[i].Dst, sum[:k.size])
	}
}

// finishScan replaces this rank's image i's elements with their prefixes, and stores those.
func (k *cyclic) finishScan(i, image int, elements, totals, before []byte) {
	c := &k.calls[i]
	earlier, sum, next := make([]byte, k.size+1), make([]byte, k.size+1), make([]byte, k.size)
	rest, untouched := elements, 0
	for round := range k.distribution.rounds() {
		copy(sum, earlier)
		if image > 0 {
			k.combineOptionals(sum, sum, k.optional(before, round))
		}
		for range k.distribution.countIn(image, round) {
			if c.Collective == sched.Scan {
				k.add(sum, rest)
				copy(rest, sum[:k.size])
			} else {
				if sum[k.size] == 0 {
					untouched = 1 // nothing precedes the array's first element
				}
				copy(next, rest)
				copy(rest, sum[:k.size])
				k.add(sum, next)
			}
			rest = rest[k.size:]
		}
		k.combineOptionals(earlier, earlier, k.optional(totals, round))
	}
	k.converters[i].narrow(c.Dst[untouched*c.Elem.Size:], elements[untouched*k.size:])
}

// optionals combines optionals: elements followed by a byte that says whether they are present. An image may have nothing
// of the first or last round, and a reduction need not have an identity.
type optionals struct {
	size    int // of an element as it is combined
	combine kernel.Func
}

func (o optionals) optional(vector []byte, i int) []byte { return vector[i*(o.size+1):][:o.size+1] }

// add folds one element into an optional, from the right.
func (o optionals) add(sum, x []byte) {
	if sum[o.size] == 0 {
		copy(sum, x[:o.size])
		sum[o.size] = 1
	} else {
		o.combine(sum[:o.size], sum[:o.size], x[:o.size])
	}
}

func (o optionals) combineOptionals(dst, a, b []byte) {
	for i := range len(dst) / (o.size + 1) {
		switch d, x, y := o.optional(dst, i), o.optional(a, i), o.optional(b, i); {
		case x[o.size] == 0:
			copy(d, y)
		case y[o.size] == 0:
			copy(d, x)
		default:
			o.combine(d[:o.size], x[:o.size], y[:o.size])
			d[o.size] = 1
		}
	}
}
