// Package device runs calls on buffers in a GPU's memory, or in the host memory that stands in for it.
// It is pure Go: package transport/gpu supplies the driver and has the public API.
//
// Device memory is held as []byte, so that the engine can check lengths and overlap as for any call. Such a slice may be
// resliced, measured and given to a queue, but never indexed.
package device

import (
	"errors"
	"fmt"
	"sync"
	"time"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/internal/engine/call"
)

// The kinds of error. Package gpu documents them.
var (
	ErrUnavailable = errors.New("the GPU path is not available")
	ErrDevice      = errors.New("the device has failed")
)

// closeWithin is how long Close waits for the peers to unmap this rank's memory, and for NCCL to end.
const closeWithin = time.Second

// Config describes a Device.
type Config struct {
	GPU cuda.GPU // nil for host memory
	// NoGPU says why there is no GPU.
	NoGPU error
	// These say that the user has named the library's file, so a failure to use it is worth a warning.
	NamedCUDA, NamedNCCL bool
	// HostID is NCCL_HOSTID. NCCL takes ranks that differ in it to be on different hosts, even if they share a GPU.
	HostID string
	// Requested is the only path allowed, or Auto. With Require, no rank may be without a GPU.
	Requested Path
	Require   bool
	Limits
}

// Limits bound working memory, and the time for setting NCCL up. All ranks must have the same.
type Limits struct {
	Staging   int // a piece that passes through pinned memory
	Workspace int // all of a communicator's slots on the device
	Chunk     int // a piece of a message that goes by IPC, and a bucket

	JoinWithin, TrialWithin time.Duration
}

// DefaultLimits make signalling a piece much cheaper than copying it.
var DefaultLimits = Limits{Staging: 4 << 20, Workspace: 64 << 20, Chunk: 16 << 20, JoinWithin: 3 * time.Minute, TrialWithin: 30 * time.Second}

// A Device is one rank's GPU, or host memory in its place. It owns the allocations, the staging buffers, the kernels
// and the mappings of peers' memory. It serves any number of communicators, and is safe for concurrent use.
type Device struct {
	Config
	warn     sync.Once
	closing  chan struct{}
	cleanups sync.WaitGroup // goroutines that free a resource of the GPU when they end

	inUse [forCollectives]chan struct{} // semaphores that limit the staging buffers of each purpose

	loading sync.Mutex
	kernels map[ptx.Kernel]cuda.Function

	mu          sync.Mutex
	closed      bool
	refs        int // the sum over all blocks
	blocks      map[*block]struct{}
	comms       map[stateKey]*commState
	first       Agreement
	idleStaging []*stagingBuffers
	imports     map[exportHandle]*mapping // mapping is slow, so each lasts until its export is retired
}

// New returns a Device, whose Close also closes the GPU.
func New(cfg Config) *Device {
	if cfg.GPU != nil {
		cfg.GPU = gatedGPU{cfg.GPU}
	}
	d := &Device{
		Config: cfg, closing: make(chan struct{}), kernels: map[ptx.Kernel]cuda.Function{},
		blocks: map[*block]struct{}{}, comms: map[stateKey]*commState{}, imports: map[exportHandle]*mapping{},
	}
	for i := range d.inUse {
		d.inUse[i] = make(chan struct{}, stagingPerPurpose)
	}
	return d
}

// Agreement returns the path of the first communicator to agree on one for this device. Until then it is Auto.
func (d *Device) Agreement() Agreement {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.first
}

// Close frees all that the device holds. Memory that peers have mapped is freed when they unmap it, which may be after Close.
func (d *Device) Close() error {
	d.mu.Lock()
	if d.closed {
		d.mu.Unlock()
		return nil
	}
	if d.refs > 0 {
		d.mu.Unlock()
		return call.Invalid("calls on its buffers are in progress; wait for them first")
	}
	blocks := d.blocks
	d.closed, d.blocks = true, nil
	d.mu.Unlock()

	close(d.closing)
	var err error
	for b := range blocks {
		err = errors.Join(err, b.free())
	}
	err = errors.Join(err, d.closeStaging())
	released := make(chan error, 1)
	go func() {
		d.cleanups.Wait()
		if d.GPU != nil {
			released <- failed(d.GPU.Close())
		}
		close(released)
	}()
	select {
	case last := <-released:
		return errors.Join(err, last)
	case <-time.After(closeWithin):
		return err
	}
}

// kernel compiles k when it is first needed.
func (d *Device) kernel(k ptx.Kernel) (f cuda.Function, err error) {
	d.loading.Lock()
	defer d.loading.Unlock()
	f, ok := d.kernels[k]
	if !ok {
		if f, err = d.GPU.Load(k.Source(), k.Name()); err == nil {
			d.kernels[k] = f
		}
	}
	return f, err
}

// failed wraps an error from CUDA or NCCL in ErrDevice, unless it is ErrOutOfMemory.
func failed(err error) error {
	if err == nil || errors.Is(err, cuda.ErrOutOfMemory) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDevice, err)
}

func memoryAt(p cuda.Pointer, bytes int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, p)), bytes)
}

func pointerTo(memory []byte) cuda.Pointer { return cuda.Pointer(element.Address(memory)) }
