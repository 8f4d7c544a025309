package device

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
)

// A Region is part of an allocation. The zero value is empty, and of no device.
type Region struct {
	// Stream is where the program queues its own work on the region. Every use waits for that work.
	Stream cuda.Stream
	// Err makes every use fail.
	Err error
	// Label names a call on the region in errors, if the library makes that call and not the user.
	Label string

	block  *block
	memory []byte
}

// A block is an allocation, or a wrapped part of another library's allocation.
type block struct {
	device  *Device
	memory  []byte
	wrapped bool

	// These are guarded by the device's lock.
	refs  int // calls and copies in progress
	freed bool
}

// Alloc returns n zeroed elements.
func (d *Device) Alloc(elem *element.Type, n int) (Region, error) {
	b, err := d.newBlock(elem, n)
	if err != nil {
		return Region{}, err
	}
	defer b.release()
	if b.memory, err = d.allocZeroed(n * elem.Size); err != nil {
		return Region{}, fmt.Errorf("cannot allocate %d elements of %s: %w", n, elem, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blocks[b] = struct{}{}
	return Region{block: b, memory: b.memory}, nil
}

// newBlock checks a count, and returns a block with no memory yet. That is retained, which keeps the device open.
func (d *Device) newBlock(elem *element.Type, n int) (*block, error) {
	switch {
	case elem.Err != nil:
		return nil, fmt.Errorf("%w: %w", call.ErrInvalid, elem.Err)
	case n < 0 || n > math.MaxInt/elem.Size:
		return nil, call.Invalid("a buffer cannot have %d elements of %s; give 0 or more, within the device's memory", n, elem)
	}
	b := &block{device: d}
	return b, Region{block: b}.retain()
}

func (d *Device) alloc(bytes int) ([]byte, error) {
	switch {
	case bytes == 0:
		return nil, nil
	case d.GPU == nil && !call.FitsInMemory(int64(bytes)):
		return nil, fmt.Errorf("%w on the host, which stands in for a GPU; ask for less", cuda.ErrOutOfMemory)
	case d.GPU == nil:
		return element.Bytes(make([]uint64, bytes/8+1))[:bytes], nil // aligned for any element
	}
	p, err := d.GPU.Alloc(bytes)
	if errors.Is(err, cuda.ErrOutOfMemory) {
		return nil, fmt.Errorf("%w; free some buffers, or ask for less", err)
	} else if err != nil {
		return nil, failed(err)
	}
	return memoryAt(p, bytes), nil
}

func (d *Device) allocZeroed(bytes int) ([]byte, error) {
	memory, err := d.alloc(bytes)
	if memory == nil || d.GPU == nil {
		return memory, err
	}
	if err := d.withStaging(forCopies, context.Background(), func(sb *stagingBuffers) error { sb.up.zero(memory); return nil }); err != nil {
		_ = d.free(memory) // the first error says more
		return nil, err
	}
	return memory, nil
}

func (d *Device) free(memory []byte) error {
	if d.GPU == nil || len(memory) == 0 {
		return nil
	}
	return failed(d.GPU.Free(pointerTo(memory)))
}

// Wrap returns n elements that something else has allocated.
func (d *Device) Wrap(elem *element.Type, p cuda.Pointer, n int, stream cuda.Stream) (Region, error) {
	b, err := d.newBlock(elem, n)
	if err != nil {
		return Region{}, err
	}
	defer b.release()
	b.wrapped = true
	if n > 0 {
		if b.memory, err = d.locate(p, n*elem.Size); err != nil {
			return Region{}, fmt.Errorf("%w: %w", call.ErrInvalid, err)
		}
		if int(p)%elem.Align != 0 {
			return Region{}, call.Invalid("%#x is not aligned for %s; give a multiple of %d", p, elem, elem.Align)
		}
	}
	return Region{block: b, memory: b.memory, Stream: stream}, nil
}

// locate returns the memory at p, if the device has all of it.
func (d *Device) locate(p cuda.Pointer, bytes int) ([]byte, error) {
	switch found, err := d.memoryFrom(p, bytes); {
	case err != nil:
		return nil, fmt.Errorf("%#x is not memory of the device: %w", p, err)
	case len(found) < bytes:
		return nil, fmt.Errorf("the memory at %#x is allocated and mapped on the device for %d bytes, not %d; give fewer elements", p, len(found), bytes)
	default:
		return found[:bytes], nil
	}
}

// memoryFrom returns the memory from p on. It need not look further than so many bytes.
func (d *Device) memoryFrom(p cuda.Pointer, bytes int) ([]byte, error) {
	if d.GPU != nil {
		found, err := d.GPU.Locate(p, bytes)
		if err != nil {
			return nil, err
		}
		return memoryAt(p, found), nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for b := range d.blocks {
		if base := pointerTo(b.memory); p >= base && p-base < cuda.Pointer(len(b.memory)) {
			return b.memory[p-base:], nil
		}
	}
	return nil, errors.New("there is no GPU, so it is a host pointer or has been freed; give a slice to the call itself, or upload it to a buffer")
}

// Bytes returns the region's length.
func (r Region) Bytes() int { return len(r.memory) }

// Pointer returns its address, or 0 if it is empty or cannot be used.
func (r Region) Pointer() cuda.Pointer {
	if len(r.memory) == 0 || r.check() != nil {
		return 0
	}
	return pointerTo(r.memory)
}

// Slice returns its elements from one index up to another.
func (r Region) Slice(elem *element.Type, from, to int) Region {
	switch n := len(r.memory) / max(elem.Size, 1); {
	case r.Err != nil:
	case from < 0 || from > to || to > n:
		r.memory, r.Err = nil, call.Invalid("Slice(%d, %d) is out of range for a buffer of %d elements; give 0 <= from <= to <= Len", from, to, n)
	case from == to:
		r.memory = nil
	default:
		r.memory = r.memory[from*elem.Size : to*elem.Size]
	}
	return r
}

// Free releases the allocation. Wrapped memory is only made unusable, since it belongs to another library.
func (r Region) Free() error {
	b := r.block
	if r.Err != nil || b == nil {
		return r.Err
	}
	b.device.mu.Lock()
	err := b.usable()
	switch {
	case err != nil:
	case len(r.memory) != len(b.memory):
		err = call.Invalid("this is a slice of a buffer; free the whole one")
	case b.refs > 0:
		err = call.Invalid("a call on the buffer is in progress; wait for it first")
	default:
		b.freed = true
		b.refs++ // keeps the device open until the memory is freed
		b.device.refs++
		delete(b.device.blocks, b)
	}
	b.device.mu.Unlock()
	if err != nil {
		return err
	}
	defer b.release()
	return b.free()
}

func (b *block) free() error {
	if b.wrapped {
		return nil
	}
	return b.device.free(b.memory)
}

// usable says why the block cannot be used, if so. The caller holds the device's lock.
func (b *block) usable() error {
	switch {
	case b.freed:
		return call.Invalid("the device buffer has been freed; free it only after its last use")
	case b.device.closed:
		return call.Invalid("the Device is closed, and its buffers are freed; close it only after their last use")
	}
	return nil
}

// check says why the region cannot be used now.
func (r Region) check() error {
	if r.Err != nil || r.block == nil {
		return r.Err
	}
	r.block.device.mu.Lock()
	defer r.block.device.mu.Unlock()
	return r.block.usable()
}

// deviceOf checks that the regions are usable and on one device, and returns that. It is nil if all are zero values.
func deviceOf(regions []Region) (d *Device, err error) {
	for _, r := range regions {
		switch err := r.check(); {
		case err != nil:
			return nil, err
		case r.block == nil:
		case d != nil && d != r.block.device:
			return nil, call.Invalid("the buffers belong to different Devices; allocate all on one")
		default:
			d = r.block.device
		}
	}
	return d, nil
}

// retain keeps regions from being freed, and their device from being closed, until release.
func retain(regions []Region) error {
	for i, r := range regions {
		if err := r.retain(); err != nil {
			release(regions[:i])
			return err
		}
	}
	return nil
}

func (r Region) retain() error {
	b := r.block
	if r.Err != nil || b == nil {
		return r.Err
	}
	b.device.mu.Lock()
	err := b.usable()
	if err == nil {
		b.refs++
		b.device.refs++
	}
	b.device.mu.Unlock()
	if err != nil || !b.wrapped || len(r.memory) == 0 {
		return err
	}
	// The library that owns wrapped memory may have freed it without telling us.
	if _, err := b.device.locate(pointerTo(r.memory), len(r.memory)); err != nil {
		b.release()
		return call.Invalid("the wrapped memory has been freed by its owner: %v", err)
	}
	return nil
}

func release(regions []Region) {
	for _, r := range regions {
		if r.block != nil {
			r.block.release()
		}
	}
}

func (b *block) release() {
	b.device.mu.Lock()
	defer b.device.mu.Unlock()
	b.refs--
	b.device.refs--
}
