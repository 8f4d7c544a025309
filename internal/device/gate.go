package device

import (
	"sync"

	"github.com/tutti/tutti/internal/device/cuda"
)

// Some calls of the driver synchronize: they wait for the kernels that are running, and hold up other calls meanwhile.
// NCCL's kernels wait for other ranks, and may need one of the calls that are held up. So the two never overlap.

// A gate admits either NCCL's work or synchronizing calls, any number at a time. When both wait, they alternate.
// NCCL's work always joins that which is under way, since it may be a peer that the other is waiting for.
type gate struct {
	phase sync.RWMutex // synchronizing calls read, and all of NCCL's work together writes

	mu   sync.Mutex
	nccl int
}

// driverGate is shared by all Devices of the process, as the driver's locks are.
var driverGate gate

func (g *gate) enterNCCL() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nccl++; g.nccl == 1 {
		g.phase.Lock()
	}
}

func (g *gate) leaveNCCL() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nccl--; g.nccl == 0 {
		g.phase.Unlock()
	}
}

// synchronize waits until none of NCCL's work is under way, and keeps it so until leave is called. Calls must not nest.
func (g *gate) synchronize() (leave func()) {
	g.phase.RLock()
	return g.phase.RUnlock
}

// gatedGPU takes the synchronizing calls through the driver's gate.
type gatedGPU struct{ cuda.GPU }

func (g gatedGPU) Alloc(bytes int) (cuda.Pointer, error) {
	defer driverGate.synchronize()()
	return g.GPU.Alloc(bytes)
}

func (g gatedGPU) Free(p cuda.Pointer) error {
	defer driverGate.synchronize()()
	return g.GPU.Free(p)
}

func (g gatedGPU) AllocPinned(bytes int) ([]byte, error) {
	defer driverGate.synchronize()()
	return g.GPU.AllocPinned(bytes)
}

func (g gatedGPU) FreePinned(pinned []byte) error {
	defer driverGate.synchronize()()
	return g.GPU.FreePinned(pinned)
}

func (g gatedGPU) Import(h cuda.Handle) (cuda.Pointer, error) {
	defer driverGate.synchronize()()
	return g.GPU.Import(h)
}

func (g gatedGPU) Unimport(p cuda.Pointer) error {
	defer driverGate.synchronize()()
	return g.GPU.Unimport(p)
}

func (g gatedGPU) Load(ptx, entry string) (cuda.Function, error) {
	defer driverGate.synchronize()()
	return g.GPU.Load(ptx, entry)
}

func (g gatedGPU) Close() error {
	defer driverGate.synchronize()()
	return g.GPU.Close()
}
