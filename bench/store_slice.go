package bench

import (
	"context"

	"github.com/tutti/tutti/comm"
)

// A sliceStore keeps its buffers in one kind of host memory.
type sliceStore[T any] struct {
	comm     *comm.Comm
	memory   Memory
	releases []func()
}

func (s *sliceStore[T]) obtain(n int) ([]T, error) {
	if s.memory == AllocatedMemory {
		return comm.Alloc[T](s.comm, n)
	}
	buf := make([]T, n)
	if s.memory == RegisteredMemory {
		release, err := comm.Register(s.comm, buf)
		if err != nil {
			return nil, err
		}
		s.releases = append(s.releases, release)
	}
	return buf, nil
}

func (s *sliceStore[T]) release() error {
	for _, release := range s.releases {
		release()
	}
	return nil
}

func (*sliceStore[T]) slice(buf []T, from, to int) []T { return subslice(buf, from, to) }

func (*sliceStore[T]) write(_ context.Context, buf []T, value func(i int) T) error {
	fill(buf, value)
	return nil
}

func (*sliceStore[T]) read(_ context.Context, buf []T) ([]T, error) { return buf, nil }

func (*sliceStore[T]) copy(_ context.Context, dst, src []T) error {
	copy(dst, src)
	return nil
}

func subslice[T any](buf []T, from, to int) []T { return buf[from:to] }
