package gpu

import (
	"context"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
)

// A Buffer refers to elements on a [Device], as a slice does to those on the host: pass it by value, and its copies
// share the memory. T may be any type that holds no pointer. The zero value is empty, and stands for a buffer
// that a call ignores on this rank.
type Buffer[T any] struct {
	region device.Region
}

// A Stream is a CUstream or cudaStream_t of the device's primary context, which the CUDA runtime uses.
// Zero is the default stream.
type Stream uintptr

// Alloc returns n zeroed elements. It involves no other rank. They last until [Buffer.Free] or [Device.Close]:
// the garbage collector does not free device memory.
func Alloc[T any](d *Device, n int) (Buffer[T], error) {
	if d.Backend() == nil {
		return Buffer[T]{}, errNoDevice("gpu.Alloc")
	}
	region, err := d.backend.Alloc(element.Of[T](), n)
	return Buffer[T]{region}, errorOf("gpu.Alloc", err)
}

// Wrap returns the n elements at a device pointer that another library owns, and on which it works in that stream.
// It copies nothing. The elements must lie in one allocation on this device, or in mappings from CUDA's virtual memory
// calls with no gap between them. Anything else is [comm.ErrInvalid], here or at any later use.
func Wrap[T any](d *Device, pointer uintptr, n int, s Stream) (Buffer[T], error) {
	if d.Backend() == nil {
		return Buffer[T]{}, errNoDevice("gpu.Wrap")
	}
	region, err := d.backend.Wrap(element.Of[T](), cuda.Pointer(pointer), n, cuda.Stream(s))
	return Buffer[T]{region}, errorOf("gpu.Wrap", err)
}

// Len returns the number of elements.
func (b Buffer[T]) Len() int { return b.region.Bytes() / max(element.Of[T]().Size, 1) }

// Slice returns the elements from one index up to another, as b[from:to] would, within b's length.
// If they are out of range, every use of the result is [comm.ErrInvalid].
func (b Buffer[T]) Slice(from, to int) Buffer[T] {
	return Buffer[T]{b.region.Slice(element.Of[T](), from, to)}
}

// On returns the same elements, with the stream in which the program works on them. At first that is the default
// stream, or the one given to [Wrap].
func (b Buffer[T]) On(s Stream) Buffer[T] {
	b.region.Stream = cuda.Stream(s)
	return b
}

// Pointer returns the address of the first element, for a kernel or another library, or 0 if b is empty or freed.
// On a rank with no GPU it is a host address.
func (b Buffer[T]) Pointer() uintptr { return uintptr(b.region.Pointer()) }

// Upload copies src, which must be as long, into b. The context bounds the wait for b's stream.
func (b Buffer[T]) Upload(ctx context.Context, src []T) error {
	return errorOf("gpu.Upload", device.Upload(ctx, element.Of[T](), b.region, element.Bytes(src)))
}

// Download copies b into dst, which must be as long. The context bounds the wait for b's stream.
func (b Buffer[T]) Download(ctx context.Context, dst []T) error {
	return errorOf("gpu.Download", device.Download(ctx, element.Of[T](), element.Bytes(dst), b.region))
}

// Copy copies between two buffers of one device, which must be equally long and not overlap.
// The context bounds the wait for their streams.
func Copy[T any](ctx context.Context, dst, src Buffer[T]) error {
	return errorOf("gpu.Copy", device.Copy(ctx, element.Of[T](), dst.region, src.region))
}

// Free releases a whole buffer from [Alloc]. One from [Wrap] stays its owner's. Any later use of b, its copies or its slices
// is [comm.ErrInvalid]; so is freeing it while a call on it is in progress, which does nothing.
// If a collective is running in NCCL, Free waits for that to end.
func (b Buffer[T]) Free() error { return errorOf("gpu.Free", b.region.Free()) }

// Attach is how package comm takes b as an argument of a call. Programs have no use for it.
func (b Buffer[T]) Attach(to *call.Extra) ([]byte, *element.Type) {
	return b.region.Attach(to), element.Of[T]()
}
