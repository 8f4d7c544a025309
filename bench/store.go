package bench

import (
	"context"

	"github.com/tutti/tutti/comm"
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
