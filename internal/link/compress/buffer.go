package compress

import (
	"math/bits"
	"sync"
)

// A buffer is memory borrowed from a pool, so that an idle link holds none.
type buffer struct{ memory *[]byte }

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// reserve returns n bytes, which are the caller's until release.
func (b *buffer) reserve(n int) []byte {
	if b.memory == nil {
		b.memory = buffers.Get().(*[]byte)
	}
	if len(*b.memory) < n {
		*b.memory = make([]byte, 1<<bits.Len(uint(n-1)))
	}
	return (*b.memory)[:n]
}

func (b *buffer) release() {
	if b.memory != nil {
		buffers.Put(b.memory)
		b.memory = nil
	}
}
