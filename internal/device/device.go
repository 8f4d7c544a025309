// Package device runs calls on buffers in a GPU's memory, or in the host memory that stands in for it.
// It is pure Go: package transport/gpu gives it the driver, and is its public face.
//
// Device memory is held as []byte, so that the engine can check lengths and overlap as for any call. Such a slice is
// cut, measured and given to a queue, and never indexed.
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
	"github.com/tutti/tutti/internal/engine"
)

// The kinds of error. Package gpu documents them.
var (
	ErrUnavailable = errors.New("the GPU path is not available")
	ErrDevice      = errors.New("the device has failed")
)

// closeWithin is how long Close waits for the peers to let go of this rank's memory.
const closeWithin = time.Second

// Config describes a Device.
type Config struct {
	GPU cuda.GPU // nil for host memory
	// Absent says why there is no GPU.
	Absent error
	// Named is set for each library that the user has named, and so would want to hear about.
	NamedCUDA, NamedNCCL bool
	// HostID tells NCCL that ranks which share a GPU do not.
	HostID string
	// Wish is the only path that will do, or Auto. With Require, no rank may be without a GPU.
	Wish    Path
	Require bool
	Sizes
}

// Sizes bound working memory. All ranks must have the same.
type Sizes struct {
	Stage  int // a piece that passes through pinned memory
	Arena  int // a communicator's slots on the device, all together
	Parcel int // a piece of a message that a peer reads on the device
}

// DefaultSizes keep the cost of a piece's signalling well below that of its copying.
var DefaultSizes = Sizes{Stage: 4 << 20, Arena: 64 << 20, Parcel: 16 << 20}

// A Device is one rank's GPU, or its stand-in. It serves any number of communicators.
type Device struct {
	Config
	nccl    func() (cuda.NCCL, error)
	warn    sync.Once
	closing chan struct{}
	holders sync.WaitGroup // goroutines that release something of the GPU's when they end
	kits    kits
	imports imports

	loading sync.Mutex
	kernels map[ptx.Kernel]cuda.Function

	mu       sync.Mutex
	closed   bool
	claims   int
	blocks   map[*block]struct{}
	sessions map[*engine.Team]*session
	first    *session
}

// New returns a Device, which closes the GPU with itself.
func New(cfg Config) *Device {
	d := &Device{
		Config: cfg, closing: make(chan struct{}), kernels: map[ptx.Kernel]cuda.Function{},
		blocks: map[*block]struct{}{}, sessions: map[*engine.Team]*session{},
	}
	d.nccl = sync.OnceValues(func() (cuda.NCCL, error) { return d.GPU.NCCL() })
	d.kits.init()
	d.imports.byTicket = map[ticket]*mapping{}
	return d
}

// Of returns the Device behind a Device of package gpu.
func Of(d interface{ Backend() *Device }) *Device { return d.Backend() }

// Agreement returns that of the first communicator to have used the device, once that call is over.
func (d *Device) Agreement() Agreement {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.first.Agreement
}

// Close frees all that the device holds. What peers have mapped is freed once they have let go, if need be later.
func (d *Device) Close() error {
	d.mu.Lock()
	if d.claims > 0 || d.closed {
		defer d.mu.Unlock()
		if d.closed {
			return nil
		}
		return engine.Invalid("calls on its buffers are in progress; wait for them first")
	}
	blocks := d.blocks
	d.closed, d.blocks = true, nil
	d.mu.Unlock()

	close(d.closing)
	var err error
	for b := range blocks {
		err = errors.Join(err, b.free())
	}
	err = errors.Join(err, d.kits.close())
	released := make(chan error, 1)
	go func() {
		d.holders.Wait()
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

// failed gives an error of CUDA's or NCCL's its kind.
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
