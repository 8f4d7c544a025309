package compose

import (
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A fold combines one vector from each image, element by element and in the order of the images.
// The vectors hold elements in the form in which they are combined.
type fold struct {
	*Images
	s       *script
	call    call.Call // the type, operation and algorithm
	combine kernel.Func
	own     [][]byte // by image of this rank
	all     []byte   // every image's, once they have been gathered
}

func (im *Images) newFold(s *script, c call.Call, combine kernel.Func, own [][]byte) *fold {
	c.Dst, c.Src, c.Extra = nil, nil, &call.Extra{Widened: true}
	return &fold{Images: im, s: s, call: c, combine: combine, own: own}
}

// left returns memory that will hold the combination of vectors, from the left.
func (f *fold) left(vectors [][]byte) []byte {
	if len(vectors) == 1 {
		return vectors[0]
	}
	sum := f.s.Memory(len(vectors[0]))
	f.s.Local(func() {
		f.combine(sum, vectors[0], vectors[1])
		for _, next := range vectors[2:] {
			f.combine(sum, sum, next)
		}
	})
	return sum
}

// gathers reports whether every rank must fold all the vectors itself. Folding a rank's own first would make
// reproducible bits depend on which rank holds which image.
func (f *fold) gathers() bool { return f.call.Op.IsReproducible() && f.Group != nil }

// first returns memory that will hold the vectors of the first n images.
func (f *fold) first(n int) [][]byte {
	length := len(f.own[0])
	if f.all == nil {
		f.all = f.s.Memory(f.Total() * length)
		f.s.Run(uneven(bytesCall(sched.AllGather, join(f.s, f.own)), f.cut(f.all), nil))
	}
	vectors := make([][]byte, n)
	for i := range vectors {
		vectors[i] = f.all[i*length:][:length]
	}
	return vectors
}

// total returns memory that will hold the combination of all vectors: on every rank for an allreduce,
// on the root image's for a reduce, and for a reduce-scatter only the blocks of this rank's images.
func (f *fold) total(kind sched.Collective) []byte {
	if f.gathers() {
		return f.left(f.first(f.Total()))
	}
	c := f.call
	c.Collective, c.Src, c.Dst = kind, f.left(f.own), f.s.Memory(len(f.own[0]))
	total := c.Dst
	if kind == sched.Reduce {
		c.Peer = f.RankOf(c.Peer)
	}
	if kind == sched.ReduceScatter {
		c = uneven(c, nil, f.cut(c.Src))
		c.Dst, c.Src = f.cut(total)[f.s.Rank], nil
	}
	f.s.Run(c)
	return total
}

// before returns, for each image of this rank, memory that will hold the combination of the vectors of the images
// before it. For image 0 that is nil.
func (f *fold) before() [][]byte {
	before := make([][]byte, len(f.own))
	if f.gathers() {
		if earlier := f.first(f.First[f.s.Rank]); len(earlier) > 0 {
			before[0] = f.left(earlier)
		}
	} else {
		c := f.call
		c.Collective, c.Src, c.Dst = sched.ExScan, f.left(f.own), f.s.Memory(len(f.own[0]))
		f.s.Run(c)
		if f.s.Rank > 0 {
			before[0] = c.Dst
		}
	}
	for i := 1; i < len(before); i++ {
		before[i] = f.after(before, i-1)
	}
	return before
}

// after returns memory that will hold the combination up to and including this rank's image i.
func (f *fold) after(before [][]byte, i int) []byte {
	if f.First[f.s.Rank]+i == 0 {
		return f.own[0]
	}
	return f.left([][]byte{before[i], f.own[i]})
}

// A converter takes an image's elements to the form in which they are combined, and back.
type converter struct {
	kernel.Reduction
	elemSize, images int
}

// convertersOf first checks the reduction and its algorithm, since the calls that use them run later or in another form.
func convertersOf(s *script, calls []call.Call, images int) ([]converter, error) {
	empty := calls[0]
	empty.Dst, empty.Src, empty.Peer = nil, nil, 0
	if err := s.Check(empty); err != nil {
		return nil, err
	}
	converters := make([]converter, len(calls))
	for i := range calls {
		r, err := calls[i].Reduction() // each image has a scalar of its own
		if err != nil {
			return nil, err
		}
		converters[i] = converter{r, calls[i].Elem.Size, images}
	}
	return converters, nil
}

// widened returns memory that will hold src in the combining form. It is a copy, since results may overwrite src.
func (c converter) widened(s *script, src []byte) []byte {
	wide := s.Memory(len(src) / c.elemSize * c.Size)
	s.Local(func() {
		if c.Widen == nil {
			copy(wide, src)
		} else {
			c.Widen(wide, src, c.images)
		}
	})
	return wide
}

func (c converter) narrow(dst, wide []byte) {
	if c.Narrow == nil {
		copy(dst, wide)
	} else {
		c.Narrow(dst, wide, c.images)
	}
}

// writeReduction reduces or scans the images' sources element by element.
func (im *Images) writeReduction(s *script, calls []call.Call) error {
	converters, err := convertersOf(s, calls, im.Total())
	if err != nil {
		return err
	}
	own, results := make([][]byte, len(calls)), make([][]byte, len(calls))
	for i := range calls {
		own[i] = converters[i].widened(s, calls[i].Src)
	}
	f, first := im.newFold(s, calls[0], converters[0].Combine, own), im.First[s.Rank]
	switch kind := calls[0].Collective; kind {
	case sched.ExScan:
		results = f.before()
	case sched.Scan:
		before := f.before()
		results[copy(results, before[1:])] = f.after(before, len(before)-1)
	default:
		total := f.total(kind)
		for i := range results {
			results[i] = total
			if kind == sched.ReduceScatter {
				block := len(total) / im.Total()
				results[i] = total[(first+i)*block:][:block]
			}
		}
	}
	s.Local(func() {
		for i := range calls {
			if calls[i].Writes(first + i) {
				converters[i].narrow(calls[i].Dst, results[i])
			}
		}
	})
	return nil
}
