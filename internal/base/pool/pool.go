// Package pool keeps objects and buffers for reuse, so that a repeated call allocates nothing.
// Unlike a sync.Pool, these take no lock and are never emptied by the garbage collector.
package pool

import "math/bits"

// Of holds unused values of T. The zero value is empty.
type Of[T any] struct{ free []*T }

// Get returns a value as it was put, or a new one.
func (p *Of[T]) Get() *T {
	last := len(p.free) - 1
	if last < 0 {
		return new(T)
	}
	value := p.free[last]
	p.free[last], p.free = nil, p.free[:last]
	return value
}

// Put keeps a value, unless the pool already holds limit of them.
func (p *Of[T]) Put(value *T, limit int) {
	if len(p.free) < limit {
		p.free = append(p.free, value)
	}
}

// maxBufferBytes bounds the memory that Buffers keeps.
const maxBufferBytes = 16 << 20

// Buffers holds unused byte slices. The zero value is empty.
type Buffers struct {
	free  [bits.UintSize][][]byte // by the logarithm of their capacity
	bytes int
}

// Get returns a buffer with arbitrary contents.
func (p *Buffers) Get(size int) []byte {
	if size == 0 {
		return nil
	}
	if size > maxBufferBytes {
		return make([]byte, size)
	}
	class := bits.Len(uint(size - 1))
	free := p.free[class]
	if len(free) == 0 {
		return make([]byte, size, 1<<class)
	}
	last := len(free) - 1
	buf := free[last]
	free[last], p.free[class], p.bytes = nil, free[:last], p.bytes-cap(buf)
	return buf[:size]
}

// Put takes back a buffer that came from Get.
func (p *Buffers) Put(buf []byte) {
	if size := cap(buf); size > 0 && p.bytes+size <= maxBufferBytes {
		class := bits.Len(uint(size - 1))
		p.free[class], p.bytes = append(p.free[class], buf), p.bytes+size
	}
}
