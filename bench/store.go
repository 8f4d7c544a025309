package bench

import (
	"context"
	"errors"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/engine/call"
)

// A store handles buffers of type B, whose elements are T.
type store[T any, B comm.Buffer] interface {
	release() error
	slice(buf B, from, to int) B
	write(ctx context.Context, buf B, value func(i int) T) error
	// read returns the elements of buf, which last until the next use of the store.
	read(ctx context.Context, buf B) ([]T, error)
	copy(ctx context.Context, dst, src B) error
}

// A sliceStore keeps its buffers in ordinary slices.
type sliceStore[T any] struct{}

func (sliceStore[T]) release() error { return nil }

func (sliceStore[T]) slice(buf []T, from, to int) []T { return buf[from:to] }

func (sliceStore[T]) write(_ context.Context, buf []T, value func(i int) T) error {
	fill(buf, value)
	return nil
}

func (sliceStore[T]) read(_ context.Context, buf []T) ([]T, error) { return buf, nil }

func (sliceStore[T]) copy(_ context.Context, dst, src []T) error {
	copy(dst, src)
	return nil
}

// A deviceBuffer goes into calls as a gpu.Buffer does.
type deviceBuffer[T any] struct{ region device.Region }

func (b deviceBuffer[T]) Attach(to *call.Extra) ([]byte, *element.Type) {
	return b.region.Attach(to), element.Of[T]()
}

// A deviceStore keeps two buffers on a device, and writes and reads them through one on the host.
type deviceStore[T any] struct {
	in, out deviceBuffer[T]
	host    []T
}

func newDeviceStore[T any](d *device.Device, n int) (*deviceStore[T], error) {
	in, err := d.Alloc(element.Of[T](), n)
	if err != nil {
		return nil, err
	}
	out, err := d.Alloc(element.Of[T](), n)
	if err != nil {
		return nil, errors.Join(err, in.Free())
	}
	return &deviceStore[T]{deviceBuffer[T]{in}, deviceBuffer[T]{out}, make([]T, n)}, nil
}

func (s *deviceStore[T]) release() error { return errors.Join(s.in.region.Free(), s.out.region.Free()) }

func (*deviceStore[T]) slice(buf deviceBuffer[T], from, to int) deviceBuffer[T] {
	return deviceBuffer[T]{buf.region.Slice(element.Of[T](), from, to)}
}

func (s *deviceStore[T]) write(ctx context.Context, buf deviceBuffer[T], value func(i int) T) error {
	r, elem := buf.region, element.Of[T]()
	host := s.host[:r.Bytes()/elem.Size]
	fill(host, value)
	return device.Upload(ctx, elem, r, element.Bytes(host))
}

func (s *deviceStore[T]) read(ctx context.Context, buf deviceBuffer[T]) ([]T, error) {
	r, elem := buf.region, element.Of[T]()
	host := s.host[:r.Bytes()/elem.Size]
	return host, device.Download(ctx, elem, element.Bytes(host), r)
}

func (*deviceStore[T]) copy(ctx context.Context, dst, src deviceBuffer[T]) error {
	return device.Copy(ctx, element.Of[T](), dst.region, src.region)
}
