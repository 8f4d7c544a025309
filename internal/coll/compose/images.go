package compose

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"sort"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// Images says how participants are spread over the ranks. They are numbered rank by rank, and each rank has some.
// Their calls are merged into one: each rank gathers or folds its own images' data, and the ranks run an ordinary collective.
type Images struct {
	Group *call.Group // of their communicator; nil for one image on each rank
	First []int       // by rank, and then the total
}

func oneEach(ranks int) *Images {
	first := make([]int, ranks+1)
	for rank := range first {
		first[rank] = rank
	}
	return &Images{First: first}
}

// Total returns the number of images.
func (im *Images) Total() int { return im.First[len(im.First)-1] }

// Count returns the number of images of a rank.
func (im *Images) Count(rank int) int { return im.First[rank+1] - im.First[rank] }

// RankOf returns the rank that holds an image.
func (im *Images) RankOf(image int) int { return sort.SearchInts(im.First, image+1) - 1 }

// cut divides a buffer with a block for each image into a part for each rank.
func (im *Images) cut(buf []byte) [][]byte {
	block, parts := len(buf)/im.Total(), make([][]byte, len(im.First)-1)
	for rank := range parts {
		parts[rank] = buf[im.First[rank]*block : im.First[rank+1]*block]
	}
	return parts
}

// imageCalls checks that the images' calls can be merged, and returns them with the algorithm of the whole.
func (m *Modifiers) imageCalls(s *script, whole call.Call) ([]call.Call, error) {
	switch im := m.Images; {
	case im.Group != s.Group:
		return nil, call.Invalid("the images belong to another communicator; run their calls on that one")
	case len(m.Calls) != im.Count(s.Rank):
		return nil, call.Invalid("there are %d calls for this rank's %d images; give one for each", len(m.Calls), im.Count(s.Rank))
	case m.From != nil || m.Into != nil:
		return nil, call.Invalid("layouts belong to buffers; put From and Into on each image's call")
	}
	calls, first := make([]call.Call, len(m.Calls)), &m.Calls[0]
	for i, c := range m.Calls {
		if err := c.Malformed(); err != nil {
			return nil, fmt.Errorf("call %d: %w", i+1, err)
		}
		switch own := ModifiersOf(&c); {
		case c.Collective == 0 || c.Uneven() || c.List() != nil || own.Inbox != nil || own.Object != nil || own.BarrierID != nil || own.Images != nil || own.NarrowWire || c.Extras().OnDevice:
			return nil, call.Invalid("images cannot merge this %s; give them a collective with even counts on slices, not lists or objects", c.Name())
		case c.Keyed():
			return nil, call.Invalid("call %d has a key; put Key on the merged call", i+1)
		case c.Collective != first.Collective || c.Peer != first.Peer || c.Op.String() != first.Op.String() ||
			c.Algorithm != first.Algorithm || own.Modes != ModifiersOf(first).Modes:
			return nil, call.Invalid("calls 1 and %d differ in more than their buffers; give all images the same collective", i+1)
		}
		c.Algorithm = whole.Algorithm
		calls[i] = c
	}
	return calls, nil
}

// checkCalls checks what all calls of images have in common, and declares their buffers.
func (im *Images) checkCalls(s *script, calls []call.Call) error {
	first := &calls[0]
	if err := call.CheckRoot(first, im.Total()); err != nil {
		return err
	}
	s.Agree("of %d images placed as %x, root %d, %s", im.Total(), crc32.ChecksumIEEE(element.Bytes(im.First)), first.Peer, first.Op)
	s.AgreeOnType(first.Elem)
	var mixed *element.Type
	for i := range calls {
		if calls[i].Elem.ID != first.Elem.ID || calls[i].Elem.Size != first.Elem.Size {
			return call.Invalid("call 1 is of %s and call %d of %s; give all images one type", first.Elem, i+1, calls[i].Elem)
		}
		if picked := calls[i].Extras().Picked; picked != nil {
			own := picked[sched.In][0]
			mixed = cmp.Or(mixed, own)
			if own.Signature != mixed.Signature {
				return call.Invalid("the layout of call %d lists other types than an earlier one; give all images the same, in the same order", i+1)
			}
		}
		s.UsesBuffersOf(i, &calls[i], im.First[s.Rank]+i)
	}
	if a, b, found := s.Clash(); found {
		return call.Invalid("calls %d and %d overlap in memory that one of them writes; give each its own buffer", a+1, b+1)
	}
	return nil
}

func (im *Images) write(s *script, calls []call.Call) error {
	if err := im.checkCalls(s, calls); err != nil {
		return err
	}
	var block int
	for i := range calls {
		bytes, err := call.CheckLengths(&calls[i], im.First[s.Rank]+i, im.Total())
		if err != nil {
			return fmt.Errorf("call %d, counting each image as a rank: %w", i+1, err)
		}
		if i > 0 && bytes != block {
			return call.Invalid("calls 1 and %d differ in length; give all images the same", i+1)
		}
		block = bytes
	}
	s.Agree("%d bytes each", block)
	c, root := calls[0], &calls[0] // root is the call of the root image, if this rank has that
	if c.Collective.Rooted() {
		c.Peer = im.RankOf(root.Peer)
		if c.Peer == s.Rank {
			root = &calls[root.Peer-im.First[s.Rank]]
		}
	}
	switch c.Collective {
	case sched.Barrier:
		s.Run(c)
	case sched.Broadcast:
		c.Dst = root.Dst
		s.Run(c)
		spread(s, calls, root)
	case sched.Gather, sched.AllGather:
		sources := make([][]byte, len(calls))
		for i := range calls {
			sources[i] = calls[i].Src
		}
		c.Dst, c.Src = nil, join(s, sources)
		s.Run(uneven(c, im.cut(root.Dst), nil))
		if c.Collective == sched.AllGather {
			spread(s, calls, root)
		}
	case sched.Scatter:
		c.Dst, c.Src = s.Memory(len(calls)*block), nil
		s.Run(uneven(c, nil, im.cut(root.Src)))
		s.Local(func() {
			for i := range calls {
				copy(calls[i].Dst, c.Dst[i*block:])
			}
		})
	case sched.AllToAll:
		im.writeAllToAll(s, calls)
	default:
		return im.writeReduction(s, calls)
	}
	return nil
}

// join returns memory that will hold some equally long buffers, end to end.
func join(s *script, bufs [][]byte) []byte {
	joined := s.Memory(len(bufs) * len(bufs[0]))
	s.Local(func() {
		for i, buf := range bufs {
			copy(joined[i*len(buf):], buf)
		}
	})
	return joined
}

// spread copies one image's result to the rank's others.
func spread(s *script, calls []call.Call, from *call.Call) {
	s.Local(func() {
		for i := range calls {
			if &calls[i] != from {
				copy(calls[i].Dst, from.Dst)
			}
		}
	})
}

// writeAllToAll sends each rank one part: the blocks for its images, in the order of the sending image and then theirs.
func (im *Images) writeAllToAll(s *script, calls []call.Call) {
	c, own := calls[0], len(calls)
	block := len(c.Src) / im.Total()
	outgoing, incoming := s.Memory(own*len(c.Src)), s.Memory(own*len(c.Src))
	s.Local(func() {
		rest := outgoing
		for rank := range s.Size {
			for i := range calls {
				rest = rest[copy(rest, calls[i].Src[im.First[rank]*block:im.First[rank+1]*block]):]
			}
		}
	})
	c.Dst, c.Src = nil, nil
	s.Run(uneven(c, im.cut(incoming), im.cut(outgoing)))
	s.Local(func() {
		for from := range im.Total() {
			for to := range calls {
				copy(calls[to].Dst[from*block:][:block], incoming[(from*own+to)*block:])
			}
		}
	})
}
