package bench

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/comm"
)

// Memory says where the buffers come from. The zero value acts as [PlainMemory].
type Memory string

// The kinds of memory.
const (
	PlainMemory      Memory = "plain"    // from make
	AllocatedMemory  Memory = "alloc"    // from [comm.Alloc]
	RegisteredMemory Memory = "register" // from make, and given to [comm.Register]
)

func (m Memory) check() error {
	if kinds := []Memory{PlainMemory, AllocatedMemory, RegisteredMemory}; m != "" && !slices.Contains(kinds, m) {
		return fmt.Errorf("unknown memory %q; choose --memory from %v", m, kinds)
	}
	return nil
}

// obtain returns n elements, and a function to call when they are no longer needed.
func obtain[T any](c *comm.Comm, m Memory, n int) (buf []T, release func(), err error) {
	switch m {
	case AllocatedMemory:
		buf, err = comm.Alloc[T](c, n)
		return buf, func() {}, err
	case RegisteredMemory:
		buf = make([]T, n)
		release, err = comm.Register(c, buf)
		return buf, release, err
	}
	return make([]T, n), func() {}, nil
}
