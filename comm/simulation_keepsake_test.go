package comm_test

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine"
)

// A keepsake is the destinations of calls that have returned, and what they held then.
// Those that are reached through layouts or images are left to the race detector.
type keepsake []struct{ memory, held []byte }

func keep(calls []comm.Call) (k keepsake) {
	for i := range calls {
		call := (*engine.Call)(unsafe.Pointer(&calls[i]))
		for _, memory := range append([][]byte{call.Dst}, call.Extras().DstParts...) {
			k = append(k, keepsake{{memory, bytes.Clone(memory)}}...)
		}
	}
	return k
}

func (k keepsake) check() error {
	for _, b := range k {
		if !bytes.Equal(b.memory, b.held) {
			return fmt.Errorf("a buffer of %d bytes was written after its call had failed", len(b.held))
		}
	}
	return nil
}
