package bench

import (
	"fmt"
	"slices"
)

// Memory says where the buffers come from. The zero value acts as [PlainMemory].
type Memory string

// The kinds of memory.
const (
	PlainMemory      Memory = "plain"    // from make
	AllocatedMemory  Memory = "alloc"    // from comm.Alloc
	RegisteredMemory Memory = "register" // from make, and given to comm.Register
	DeviceMemory     Memory = "device"   // only in a [Report]: from [Config.Device]
)

func (m Memory) check() error {
	if kinds := []Memory{PlainMemory, AllocatedMemory, RegisteredMemory}; m != "" && !slices.Contains(kinds, m) {
		return fmt.Errorf("unknown memory %q; choose --memory from %v", m, kinds)
	}
	return nil
}
