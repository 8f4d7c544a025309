package bench

import (
	"context"
	"errors"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device"
)

// A deviceStore keeps its buffers on a device, and writes and reads them through one on the host.
type deviceStore[T any] struct {
	device   *device.Device
	obtained []device.Region
	host     []T
}

func (s *deviceStore[T]) obtain(n int) (device.Typed[T], error) {
	r, err := s.device.Alloc(element.Of[T](), n)
	if err != nil {
		return device.Typed[T]{}, err
	}
	s.obtained = append(s.obtained, r)
	if n > len(s.host) {
		s.host = make([]T, n)
	}
	return device.As[T](r), nil
}

func (s *deviceStore[T]) release() (err error) {
	for _, r := range s.obtained {
		err = errors.Join(err, r.Free())
	}
	return err
}

func (*deviceStore[T]) slice(buf device.Typed[T], from, to int) device.Typed[T] {
	r, elem := device.Open(buf)
	return device.As[T](r.Slice(elem, from, to))
}

func (s *deviceStore[T]) write(ctx context.Context, buf device.Typed[T], value func(i int) T) error {
	r, elem := device.Open(buf)
	host := s.host[:r.Bytes()/elem.Size]
	fill(host, value)
	return device.Upload(ctx, elem, r, element.Bytes(host))
}

func (s *deviceStore[T]) read(ctx context.Context, buf device.Typed[T]) ([]T, error) {
	r, elem := device.Open(buf)
	host := s.host[:r.Bytes()/elem.Size]
	return host, device.Download(ctx, elem, element.Bytes(host), r)
}

func (*deviceStore[T]) copy(ctx context.Context, dst, src device.Typed[T]) error {
	to, elem := device.Open(dst)
	from, _ := device.Open(src)
	return device.Copy(ctx, elem, to, from)
}
