package kernel

import (
	"sync"

	"github.com/tutti/tutti/internal/data/element"
)

// batchBytes is how much a kernel stages at a time, to stay in the first-level cache.
const batchBytes = 4 << 10

// A scratch is working memory, aligned for any type. It is pooled because
// memory that is passed to a func value cannot be on the stack.
type scratch struct{ words []uint64 }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) release() { scratches.Put(s) }

// bytes returns n bytes of arbitrary content.
func (s *scratch) bytes(n int) []byte {
	if n > 8*len(s.words) {
		s.words = make([]uint64, (max(n, 2*batchBytes)+7)/8)
	}
	return element.Bytes(s.words)[:n]
}
