package linkio

import (
	"math/bits"
	"sync"
)

// A Buffer is memory borrowed from a pool, so that an idle link holds none.
type Buffer struct{ memory *[]byte }

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Reserve returns n bytes, which are the caller's until Release.
func (b *Buffer) Reserve(n int) []byte {
	if b.memory == nil {
		b.memory = buffers.Get().(*[]byte)
	}
	if len(*b.memory) < n {
		*b.memory = make([]byte, 1<<bits.Len(uint(n-1)))
	}
	return (*b.memory)[:n]
}

// Release gives the memory back, if there is any.
func (b *Buffer) Release() {
	if b.memory != nil {
		buffers.Put(b.memory)
		b.memory = nil
	}
}
