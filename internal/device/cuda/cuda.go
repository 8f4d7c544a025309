// Package cuda says what tutti needs of the CUDA driver and NCCL. It is pure Go: package transport/gpu supplies the
// real ones, so that nothing else links C.
package cuda

import "errors"

// ErrOutOfMemory is wrapped by the error of an allocation that found no room, on the device or pinned.
var ErrOutOfMemory = errors.New("out of memory")

type (
	// A Pointer is an address on a device.
	Pointer uintptr
	// A Stream is a queue of work. Zero is the default stream.
	Stream uintptr
	// An Event is a place in a stream.
	Event uintptr
	// A Function is a loaded kernel.
	Function uintptr
	// A Handle names an allocation to other processes.
	Handle [64]byte
)

// A Driver is a CUDA driver that has all the symbols that are needed, has started, and has a device.
type Driver interface {
	Version() int // such as 13000
	Devices() int
	// Open retains a device's primary context, which other CUDA libraries share.
	Open(index int) (GPU, error)
}

// About describes a device.
type About struct {
	Index           int
	Name            string
	UUID            [16]byte
	Memory          int64 // bytes
	Major, Minor    int   // its compute capability
	Multiprocessors int
}

// A GPU is one device. Any goroutine may call its methods, which leave the thread's current context as they found it.
// Those that take a stream only queue work, and take only pinned host memory.
type GPU interface {
	About() About

	Alloc(bytes int) (Pointer, error)
	Free(Pointer) error
	AllocPinned(bytes int) ([]byte, error)
	FreePinned([]byte) error
	// Locate returns how many of the bytes at p are this device's memory: within one allocation, or in mappings with no gap
	// between them. If p itself is not, the error says what it is.
	Locate(p Pointer, bytes int) (found int, err error)

	// NewStream returns a stream that does not wait for the default stream.
	NewStream() (Stream, error)
	DestroyStream(Stream) error
	Idle(Stream) (bool, error)
	// RecordEvent returns a new event, which is done when the work that is now in the stream is.
	RecordEvent(Stream) (Event, error)
	EventDone(Event) (bool, error)
	DestroyEvent(Event) error

	Upload(dst Pointer, src []byte, s Stream) error
	Download(dst []byte, src Pointer, s Stream) error
	// Copy also takes imported memory, and that of this process's other devices.
	Copy(dst, src Pointer, bytes int, s Stream) error
	Zero(dst Pointer, bytes int, s Stream) error

	// Export takes what Alloc returned.
	Export(Pointer) (Handle, error)
	Import(Handle) (Pointer, error)
	Unimport(Pointer) error

	// Load compiles PTX, and returns one of its entries. The module lasts until Close.
	Load(ptx, entry string) (Function, error)
	// Launch runs a kernel, all of whose parameters have 64 bits, on a grid of one dimension.
	Launch(f Function, blocks, threads int, s Stream, parameters ...uint64) error

	// NCCL loads that library for this device, or says why it cannot. It tries only once.
	NCCL() (NCCL, error)

	// Close unloads the modules and releases the context. All else must have been freed.
	Close() error
}
