package device

import (
	"fmt"

	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine/call"
)

// slotAlign suits the kernels' vectors, and the GPU's own transactions.
const slotAlign = 256

// A workspace is a communicator's working memory on the device: a slot for each rank, and one more for a result.
// Kernels touch nothing else, so they need not handle unaligned buffers or partial vectors.
type workspace struct {
	device   *Device
	queue    *queue
	memory   []byte
	exported *export // if peers may map it
	ranks    int
	slotSize int
	sum      cuda.Function // for the trial
}

// newWorkspace returns one that is prepared for a trial.
func (d *Device) newWorkspace(group *call.Group, shared bool) (_ *workspace, err error) {
	ranks := group.Size
	ws := &workspace{device: d, ranks: ranks, slotSize: max(d.Workspace/max(ranks, 2)/slotAlign, 1) * slotAlign}
	defer func() {
		if err != nil {
			ws.close()
		}
	}()
	if ws.queue, err = newQueue(d.GPU); err != nil {
		return nil, err
	}
	bytes := (ranks + 1) * ws.slotSize
	p, err := d.GPU.Alloc(bytes)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d bytes of working memory: %w", bytes, err)
	}
	ws.memory = memoryAt(p, bytes)
	if err := ws.prepareTrial(group.Rank); err != nil {
		return nil, err
	}
	if shared {
		if ws.exported, err = d.export(ws.memory); err != nil {
			return nil, err
		}
	}
	return ws, nil
}

// slot returns a rank's slot in the memory of a workspace, which may be a peer's.
func (ws *workspace) slot(memory []byte, rank int) []byte { return piece(memory, rank, ws.slotSize) }

// fold queues a reduction of the leading bytes of the first slots, in rank order, and returns where the result will be.
func (ws *workspace) fold(f cuda.Function, slots, bytes int) []byte {
	result := ws.slot(ws.memory, ws.ranks)
	if bytes > 0 {
		ws.queue.do(func() error {
			vectors := pieces(bytes, ptx.Vector)
			blocks, threads := ptx.Grid(vectors, ws.device.GPU.About().Multiprocessors)
			return ws.device.GPU.Launch(f, blocks, threads, ws.queue.stream,
				uint64(pointerTo(result)), uint64(pointerTo(ws.memory)), uint64(ws.slotSize), uint64(vectors), uint64(slots))
		})
	}
	return result[:bytes]
}

// close drops errors, since no call is left to return them.
func (ws *workspace) close() {
	if ws == nil {
		return
	}
	_ = ws.queue.close()
	if ws.exported != nil {
		ws.exported.retire()
	} else if ws.memory != nil {
		_ = ws.device.GPU.Free(pointerTo(ws.memory))
	}
}
