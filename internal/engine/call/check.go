package call

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

// Malformed returns what is wrong with a call wherever it runs, or nil.
func (c *Call) Malformed() error {
	switch {
	case c.Extra != nil && c.Extra.Err != nil:
		return c.Extra.Err
	case c.Elem == nil:
		return Invalid("the Call is a zero value; make one with a constructor such as comm.AllReduce")
	case c.Elem.Err != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, c.Elem.Err)
	}
	return nil
}

// CheckMessage checks a send, receive or probe among size ranks.
func CheckMessage(c *Call, size int) error {
	switch {
	case c.Kind == Send && (c.Peer == AnyPeer || c.Tag == AnyTag):
		return Invalid("AnyRank and AnyTag are for receives and probes; give a send one rank and one tag")
	case c.Peer == AnyTag || c.Tag == AnyPeer || c.Tag == NoPeer:
		return Invalid("AnyRank and NoRank are ranks, and AnyTag is a tag; give the rank first and then the tag")
	case (c.Peer < 0 || c.Peer >= size) && c.Peer != NoPeer && c.Peer != AnyPeer:
		return Invalid("there is no rank %d; give one from 0 to %d, NoRank for none or, to receive, AnyRank", c.Peer, size-1)
	case (c.Tag < 0 || c.Tag > MaxTag) && c.Tag != AnyTag:
		return Invalid("tag %d is out of range; give one from 0 to %d or, to receive, AnyTag", c.Tag, MaxTag)
	case c.Algorithm != sched.Algorithm{}:
		return Invalid("only collectives have algorithms; remove Using")
	}
	return nil
}

// CheckRoot fails unless a rooted collective's root is one of n ranks.
func CheckRoot(c *Call, n int) error {
	switch {
	case !c.Collective.Rooted() || c.Peer >= 0 && c.Peer < n:
		return nil
	case c.Peer == NoPeer || c.Peer == AnyPeer:
		return Invalid("a root cannot be NoRank or AnyRank; give one from 0 to %d", n-1)
	}
	return Invalid("root %d is out of range; give one from 0 to %d", c.Peer, n-1)
}

// bothBuffers reports whether a collective has a dst and a src on a rank.
func bothBuffers(c *Call, rank int) bool {
	return !c.Collective.Rooted() || c.Peer == rank && c.Collective != sched.Broadcast
}

// CheckLengths checks an even collective's buffers on one of size ranks, and returns the length of the shorter.
func CheckLengths(c *Call, rank, size int) (int, error) {
	switch {
	case bothBuffers(c, rank):
	case c.Collective == sched.Broadcast || c.Collective == sched.Scatter:
		return len(c.Dst), nil
	default:
		return len(c.Src), nil
	}
	switch c.Collective {
	case sched.AllGather, sched.Gather:
		if len(c.Dst) != size*len(c.Src) {
			return 0, Invalid("dst has %d elements; it needs %d, which is %d ranks times the %d of src%s",
				c.Count(c.Dst), size*c.Count(c.Src), size, c.Count(c.Src), ifSwapped(c.Src, c.Dst, size))
		}
	case sched.ReduceScatter, sched.Scatter:
		if len(c.Src) != size*len(c.Dst) {
			return 0, Invalid("src has %d elements; it needs %d, which is %d ranks times the %d of dst%s",
				c.Count(c.Src), size*c.Count(c.Dst), size, c.Count(c.Dst), ifSwapped(c.Dst, c.Src, size))
		}
	default:
		if len(c.Dst) != len(c.Src) {
			return 0, Invalid("dst has %d elements and src has %d; give them the same length", c.Count(c.Dst), c.Count(c.Src))
		}
		if c.Collective == sched.AllToAll && c.Count(c.Src)%size != 0 {
			return 0, Invalid("src has %d elements; give it a multiple of the %d ranks", c.Count(c.Src), size)
		}
	}
	return min(len(c.Dst), len(c.Src)), nil
}

// ifSwapped returns advice if the lengths would be right the other way round.
func ifSwapped(short, long []byte, size int) string {
	if len(short) == size*len(long) {
		return "; the destination comes first"
	}
	return ""
}

// CheckInPlace reports whether an even collective is in place on a rank, and refuses any other overlap of its buffers.
func CheckInPlace(c *Call, rank int) (inPlace bool, err error) {
	if !element.Overlap(c.Dst, c.Src) || !bothBuffers(c, rank) {
		return false, nil
	}
	dst, src := element.Address(c.Dst), element.Address(c.Src)
	way := "pass the same slice as both"
	switch c.Collective {
	case sched.AllGather, sched.Gather:
		dst += uintptr(rank * len(c.Src))
		way = "pass this rank's block of dst as src"
	case sched.ReduceScatter, sched.Scatter:
		src += uintptr(rank * len(c.Dst))
		way = "pass this rank's block of src as dst"
	}
	if dst != src {
		return false, Invalid("dst and src overlap; keep them apart or, to work in place, %s", way)
	}
	return true, nil
}

// Alike reports whether two plain collectives differ only in where their buffers are, so that one check serves both.
func (c *Call) Alike(b *Call) bool {
	return c.Collective == b.Collective && c.Extra == nil && b.Extra == nil && len(c.Dst) == len(b.Dst) && len(c.Src) == len(b.Src) &&
		c.Elem == b.Elem && c.Op == b.Op && c.Peer == b.Peer && c.Algorithm == b.Algorithm &&
		(!element.Overlap(c.Dst, c.Src) && !element.Overlap(b.Dst, b.Src) ||
			element.Address(c.Dst)-element.Address(c.Src) == element.Address(b.Dst)-element.Address(b.Src))
}

// CheckParts checks an uneven collective's buffers on one of size ranks, and reports whether it is in place.
func CheckParts(c *Call, rank, size int, x *Overlaps) (inPlace bool, err error) {
	partedDst, partedSrc := c.Parted()
	dst, src := [][]byte{c.Dst}, [][]byte{c.Src}
	ownDst, ownSrc := 0, 0
	if partedDst {
		dst, ownDst = c.Extra.DstParts, rank
	}
	if partedSrc {
		src, ownSrc = c.Extra.SrcParts, rank
	}
	switch {
	case !bothBuffers(c, rank):
		return false, nil
	case partedDst && len(dst) != size:
		return false, Invalid("dst has %d parts; give it one for each of the %d ranks", len(dst), size)
	case partedSrc && len(src) != size:
		return false, Invalid("src has %d parts; give it one for each of the %d ranks", len(src), size)
	case len(dst[ownDst]) != len(src[ownSrc]):
		return false, Invalid("what rank %d keeps for itself has %d elements in dst and %d in src; give them the same length",
			rank, c.Count(dst[ownDst]), c.Count(src[ownSrc]))
	case partedDst && partedSrc:
		inPlace = slices.EqualFunc(dst, src, same)
	default:
		inPlace = len(dst[ownDst]) > 0 && same(dst[ownDst], src[ownSrc])
	}

	x.Extents = x.Extents[:0]
	for i, part := range dst {
		x.Extents = AppendExtent(x.Extents, part, nil, i, true)
	}
	for i, part := range src {
		if !inPlace || !partedDst && i != ownSrc {
			x.Extents = AppendExtent(x.Extents, part, nil, -1, false)
		}
	}
	for range x.Clashes {
		return false, Invalid("a part of dst overlaps another, or src; keep them apart or, to work in place, pass the very same slice on both sides")
	}
	return inPlace, nil
}

func same(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
