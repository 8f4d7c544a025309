// Package span walks through bytes that lie in several slices.
package span

// A Span is a stretch of bytes that may lie in several slices. Taking bytes from its start shortens it.
type Span struct {
	first []byte
	rest  [][]byte
	len   int
}

// Of returns all of one slice.
func Of(buf []byte) Span { return Span{first: buf, len: len(buf)} }

// Across returns so many bytes from the start of first, which is not empty, and then of the other slices.
func Across(first []byte, rest [][]byte, bytes int) Span { return Span{first, rest, bytes} }

// Len returns how many bytes are left.
func (s *Span) Len() int { return s.len }

// Ahead returns how many of them lie together at the start.
func (s *Span) Ahead() int { return min(len(s.first), s.len) }

// Scattered reports whether that is not all.
func (s *Span) Scattered() bool { return len(s.first) < s.len }

// Peek returns those that lie together, and leaves them.
func (s *Span) Peek() []byte { return s.first[:s.Ahead()] }

// Take removes and returns n of those.
func (s *Span) Take(n int) []byte {
	taken := s.first[:n]
	s.first, s.len = s.first[n:], s.len-n
	for len(s.first) == 0 && s.len > 0 {
		s.first, s.rest = s.rest[0], s.rest[1:]
	}
	return taken
}

// Next takes all that lie together.
func (s *Span) Next() []byte { return s.Take(s.Ahead()) }

// Copy fills dst from the start of src, which is no shorter.
func Copy(dst, src Span) {
	for dst.len > 0 {
		n := min(dst.Ahead(), src.Ahead())
		copy(dst.Take(n), src.Take(n))
	}
}
