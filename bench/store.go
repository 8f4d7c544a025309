package bench

import (
	"context"
	"errors"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/engine/call"
)

// A store makes and handles buffers of type B, whose elements are T.
type store[T any, B comm.Buffer] interface {
	obtain(n int) (B, error)
	// release gives back all that was obtained.
	release() error
	slice(buf B, from, to int) B
	write(ctx context.Context, buf B, value func(i int) T) error
	// read returns the elements of buf, which last until the next use of the store.
	read(ctx context.Context, buf B) ([]T, error)
	copy(ctx context.Context, dst, src B) error
}

// A sliceStore keeps its buffers in ordinary slices.
type sliceStore[T any] struct{}

func (sliceStore[T]) obtain(n int) ([]T, error) { return make([]T, n), nil }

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

// A deviceStore keeps its buffers on a device, and writes and reads them through one on the host.
type deviceStore[T any] struct {
	device   *device.Device
	obtained []device.Region
	host     []T
}

func (s *deviceStore[T]) obtain(n int) (deviceBuffer[T], error) {
	r, err := s.device.Alloc(element.Of[T](), n)
	if err != nil {
		return deviceBuffer[T]{}, err
	}
	s.obtained = append(s.obtained, r)
	if n > len(s.host) {
		s.host = make([]T, n)
	}
	return deviceBuffer[T]{r}, nil
}

func (s *deviceStore[T]) release() (err error) {
	for _, r := range s.obtained {
		err = errors.Join(err, r.Free())
	}
	return err
}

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
