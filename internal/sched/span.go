package sched

// A Span is a run of elements in a buffer. Spans are equal when they name the same elements.
type Span struct {
	buf      Buffer
	off, len int
	ranks    int
}

// Len returns the number of elements.
func (s Span) Len() int { return s.len }

// same is equality for spans that may come from builders with different numbers of ranks.
func (s Span) same(other Span) bool {
	return s.buf == other.buf && s.off == other.off && s.len == other.len
}

// Part returns the i-th of n nearly equal parts.
func (s Span) Part(i, n int) Span { return s.parts(i, i+1, n) }

// Block returns rank i's share: the i-th of as many parts as there are ranks.
func (s Span) Block(i int) Span { return s.parts(i, i+1, s.ranks) }

// Blocks returns the shares of the ranks from first up to but not including end.
func (s Span) Blocks(first, end int) Span { return s.parts(first, end, s.ranks) }

// parts gives the remainder to the first parts, one element each.
func (s Span) parts(first, end, n int) Span {
	each, remainder := s.len/n, s.len%n
	from, to := first*each+min(first, remainder), end*each+min(end, remainder)
	s.off, s.len = s.off+from, to-from
	return s
}
