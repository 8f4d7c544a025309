package engine

import (
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// An uneven collective runs a schedule that was written for blocks of one element, and takes element i of a buffer to
// stand for its part i. So one plan serves all lengths.

// checkParts validates an uneven collective. bytes stands for the longest part if all ranks know it, and is else 0.
func (t *Team) checkParts(c *Call) (bytes int, inPlace bool, err error) {
	partedDst, partedSrc := c.Parted()
	dst, src := [][]byte{c.Dst}, [][]byte{c.Src}
	ownDst, ownSrc := 0, 0
	if partedDst {
		dst, ownDst = c.Extra.DstParts, t.Rank
	}
	if partedSrc {
		src, ownSrc = c.Extra.SrcParts, t.Rank
	}
	switch {
	case !bothBuffers(c, t.Rank):
		return 0, false, nil
	case partedDst && len(dst) != t.Size:
		return 0, false, Invalid("dst has %d parts; give it one for each of the %d ranks", len(dst), t.Size)
	case partedSrc && len(src) != t.Size:
		return 0, false, Invalid("src has %d parts; give it one for each of the %d ranks", len(src), t.Size)
	case len(dst[ownDst]) != len(src[ownSrc]):
		return 0, false, Invalid("what rank %d keeps for itself has %d elements in dst and %d in src; give them the same length",
			t.Rank, c.count(dst[ownDst]), c.count(src[ownSrc]))
	case partedDst && partedSrc:
		inPlace = slices.EqualFunc(dst, src, same)
	default:
		inPlace = len(dst[ownDst]) > 0 && same(dst[ownDst], src[ownSrc])
	}

	x := &t.engine.extents
	x.list = x.list[:0]
	for i, part := range dst {
		x.list = appendExtent(x.list, part, i, true)
	}
	for i, part := range src {
		if !inPlace || !partedDst && i != ownSrc {
			x.list = appendExtent(x.list, part, -1, false)
		}
	}
	for range x.clashes {
		return 0, false, Invalid("a part of dst overlaps another, or src; keep them apart or, to work in place, pass the very same slice on both sides")
	}
	// Rounding keeps plans few, however the lengths vary. A forced algorithm's limit needs the true length.
	bytes = longest(c.sharedParts())
	if bytes > 0 && !c.Algorithm.Forced() {
		bytes = 1 << bits.Len(uint(bytes-1))
	}
	return bytes, inPlace, nil
}

func longest(parts [][]byte) (n int) {
	for _, part := range parts {
		n = max(n, len(part))
	}
	return n
}

// hashLengths is FNV-1a over words.
func hashLengths(parts [][]byte) uint32 {
	hash := uint64(14695981039346656037)
	for _, part := range parts {
		hash = (hash ^ uint64(len(part))) * 1099511628211
	}
	return uint32(hash ^ hash>>32)
}

// cutParts points an uneven schedule at the current slice of every part.
func (t *task) cutParts(scratchParts int) {
	c, p := &t.call, t.plan
	in, out, scratch := t.parts[sched.In][:0], t.parts[sched.Out][:0], t.parts[sched.Scratch][:0]
	if partedDst, partedSrc := c.Parted(); partedDst && partedSrc {
		in, out = append(in, c.Extra.SrcParts...), append(out, c.Extra.DstParts...)
	} else if partedDst {
		in, out = append(in, c.Src), append(out, c.Extra.DstParts...)
	} else {
		in, out = append(in, c.Extra.SrcParts...), append(out, c.Dst)
	}

	// Scratch parts are as long as the input's, or in a reduction that relays nothing as its output.
	wide := func(part []byte) int { return len(part) / p.elemSize * p.reduction.Size }
	scratchLen := func(i int) int { return len(in[i]) }
	bytes := 0
	if c.Collective.Reduces() {
		out[0] = t.clip(out[0])
		outLen := wide(out[0])
		scratchLen = func(int) int { return outLen }
		if p.relays {
			scratchLen = func(i int) int { return wide(in[i]) }
		}
		for i := range in {
			in[i] = t.clip(in[i])
			if p.staged {
				bytes += wide(in[i])
			}
		}
		if p.staged {
			bytes += outLen
		}
	}
	for i := range scratchParts {
		bytes += scratchLen(i)
	}
	memory := t.memory.reserve(bytes)
	take := func(n int) (part []byte) {
		part, memory = memory[:n], memory[n:]
		return part
	}
	for i := range scratchParts {
		scratch = append(scratch, take(scratchLen(i)))
	}
	if p.staged {
		for i, narrow := range in {
			in[i] = take(wide(narrow))
			t.reducer.Widen(in[i], narrow, t.team.Size)
		}
		out[0] = take(wide(out[0]))
		t.buffers[sched.Out] = out[0]
	}
	t.parts = [...][][]byte{sched.In: in, sched.Out: out, sched.Scratch: scratch}
}

// clip returns what the current slice covers of one of the caller's blocks.
func (t *task) clip(block []byte) []byte {
	size := t.plan.elemSize
	return block[min(t.from*size, len(block)):min(t.to*size, len(block))]
}
