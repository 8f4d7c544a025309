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
