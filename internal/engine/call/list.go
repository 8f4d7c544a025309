package call

import (
	"hash/crc32"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/sched"
)

// A List says how the buffers of an allreduce or a broadcast are cut into the slices of DstParts and SrcParts.
// The call runs as if those lay end to end.
type List struct {
	ends []int
	// Hash sums up the lengths.
	Hash uint32
}

// Set takes the lengths from a list of slices.
func (l *List) Set(parts [][]byte) {
	l.ends = make([]int, len(parts))
	end := 0
	for i, part := range parts {
		end += len(part)
		l.ends[i] = end
	}
	l.Hash = crc32.Update(1, crc32.IEEETable, element.Bytes(l.ends))
}

// List returns that of a call whose buffers are lists, and else nil.
func (c *Call) List() *List {
	if c.Extra == nil {
		return nil
	}
	return c.Extra.List
}

// Len returns the number of slices.
func (l *List) Len() int { return len(l.ends) }

// Bytes returns their total length.
func (l *List) Bytes() int {
	if len(l.ends) == 0 {
		return 0
	}
	return l.ends[len(l.ends)-1]
}

// Span returns so many bytes from an offset in one of the call's lists.
func (l *List) Span(parts [][]byte, offset, bytes int) span.Span {
	if bytes == 0 {
		return span.Span{}
	}
	i, _ := slices.BinarySearch(l.ends, offset+1)
	return span.Across(parts[i][len(parts[i])-(l.ends[i]-offset):], parts[i+1:], bytes)
}

// CheckLists checks the buffers of a call that has a list, and reports whether it is in place.
func CheckLists(c *Call, rank int, x *Overlaps) (inPlace bool, err error) {
	dst, src := c.Extra.DstParts, c.Extra.SrcParts
	if c.Collective != sched.Broadcast {
		if len(dst) != len(src) {
			return false, Invalid("dst lists %d slices and src %d; give them the same lengths", len(dst), len(src))
		}
		for i := range dst {
			if len(dst[i]) != len(src[i]) {
				return false, Invalid("dst[%d] has %d elements and src[%d] has %d; give them the same length", i, c.Count(dst[i]), i, c.Count(src[i]))
			}
		}
		inPlace = slices.EqualFunc(dst, src, same)
	}
	x.Extents = x.Extents[:0]
	for i := 0; c.Writes(rank) && i < len(dst); i++ {
		x.Extents = AppendExtent(x.Extents, dst[i], nil, i, true)
	}
	for i := 0; !inPlace && i < len(src); i++ {
		x.Extents = AppendExtent(x.Extents, src[i], nil, -1, false)
	}
	for a, b := range x.Clashes {
		if first, second := min(a.Owner, b.Owner), max(a.Owner, b.Owner); first >= 0 {
			return false, Invalid("slices %d and %d of the list overlap; list shared memory only once", first, second)
		}
		return false, Invalid("dst[%d] overlaps src; keep the lists apart or, to work in place, pass the same list as both", max(a.Owner, b.Owner))
	}
	return inPlace, nil
}
