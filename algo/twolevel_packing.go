package algo

import "github.com/tutti/tutti/internal/sched"

// A packing is working memory with a block for each rank, sorted by host, so that the blocks of neighbouring hosts
// travel as one message wherever their ranks are.
type packing struct {
	all    sched.Span
	ranks  []int // whose block is at each place
	starts []int // the first place of each host, and then the number of places
}

// newPacking counts the hosts round the ring from first.
func newPacking(s *sched.Builder, first int) packing {
	hosts := s.Placement.Hosts()
	p := packing{all: s.Scratch(s.Size * s.Count), starts: []int{0}}
	for i := range hosts {
		p.ranks = append(p.ranks, s.Placement.Ranks((first+i)%hosts)...)
		p.starts = append(p.starts, len(p.ranks))
	}
	return p
}

// host returns the blocks of the i-th host.
func (p packing) host(i int) sched.Span { return p.hosts(i, i+1) }

// hosts returns the blocks of the hosts from first up to but not including end.
func (p packing) hosts(first, end int) sched.Span {
	return p.all.Blocks(p.starts[first], p.starts[end])
}

// pack copies in the blocks of src, which are in rank order.
func (p packing) pack(s *sched.Builder, src sched.Span) {
	p.eachRun(src, func(packed, ordered sched.Span) { s.Copy(packed, ordered) })
}

// unpack copies the blocks to dst, in rank order.
func (p packing) unpack(s *sched.Builder, dst sched.Span) {
	p.eachRun(dst, func(packed, ordered sched.Span) { s.Copy(ordered, packed) })
}

// eachRun pairs the stretches that are in rank order here with the same blocks of a buffer.
func (p packing) eachRun(buffer sched.Span, visit func(packed, ordered sched.Span)) {
	first := 0
	for last, rank := range p.ranks {
		if end := last + 1; end == len(p.ranks) || p.ranks[end] != rank+1 {
			visit(p.all.Blocks(first, end), buffer.Blocks(p.ranks[first], rank+1))
			first = end
		}
	}
}
