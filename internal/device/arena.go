package device

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device/ptx"
)

// slotAlign suits the kernels' vectors, and the GPU's own transactions.
const slotAlign = 256

// An arena is a communicator's working memory on the device: a slot for each rank, and one more for a result.
// Kernels touch nothing else, so they never meet an unaligned buffer or its end.
type arena struct {
	device   *Device
	queue    *queue
	memory   []byte
	exported *export // if peers may map it
	ranks    int
	slotSize int
}

func (d *Device) newArena(ranks int, shared bool) (_ *arena, err error) {
	a := &arena{device: d, ranks: ranks, slotSize: max(d.Arena/max(ranks, 2)/slotAlign, 1) * slotAlign}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	// A driver that cannot compile our kernels should show now, while there is a path to fall back to.
	sum, _ := ptx.For(kernel.Sum, element.Of[float32]())
	if _, err := d.kernel(sum); err != nil {
		return nil, err
	}
	if a.queue, err = newQueue(d.GPU); err != nil {
		return nil, err
	}
	bytes := (ranks + 1) * a.slotSize
	p, err := d.GPU.Alloc(bytes)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes of working memory: %w", bytes, err)
	}
	a.memory = memoryAt(p, bytes)
	if shared {
		if a.exported, err = d.export(a.memory); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// slot returns one in an arena's memory, which may be a peer's.
func (a *arena) slot(memory []byte, rank int) []byte { return piece(memory, rank, a.slotSize) }

func (a *arena) result() []byte { return a.slot(a.memory, a.ranks) }

// fold combines the start of the first slots, in their order, and returns where the result will be.
func (a *arena) fold(k ptx.Kernel, slots, bytes int) []byte {
	if bytes > 0 {
		a.queue.do(func() error {
			f, err := a.device.kernel(k)
			if err != nil {
				return err
			}
			vectors := pieces(bytes, ptx.Vector)
			blocks, threads := ptx.Grid(vectors, a.device.GPU.About().Multiprocessors)
			return a.device.GPU.Launch(f, blocks, threads, a.queue.stream,
				uint64(pointerTo(a.result())), uint64(pointerTo(a.memory)), uint64(a.slotSize), uint64(vectors), uint64(slots))
		})
	}
	return a.result()[:bytes]
}

// close has nobody to tell of an error.
func (a *arena) close() {
	if a == nil {
		return
	}
	_ = a.queue.close()
	if a.exported != nil {
		a.exported.retire()
	} else if a.memory != nil {
		_ = a.device.GPU.Free(pointerTo(a.memory))
	}
}
