//go:build cgo

package gpu

// #include "driver_calls.h"
import "C"

import (
	"errors"
	"sync"

	"github.com/tutti/tutti/internal/device/cuda"
)

// A cudaGPU holds one retain of a device's primary context.
type cudaGPU struct {
	driver *cudaDriver
	c      C.cuda_gpu
	about  cuda.About

	mu      sync.Mutex
	modules []C.uintptr_t
	closed  bool
}

func (g *cudaGPU) About() cuda.About { return g.about }

func (g *cudaGPU) NCCL() (cuda.NCCL, error) {
	library, err := g.driver.nccl()
	if err != nil {
		return nil, err
	}
	return ncclOnGPU{library, g.c}, nil
}

// Close does nothing the second time, as another release would take the context from its other users.
func (g *cudaGPU) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	var unloading error
	for _, module := range g.modules {
		if err := g.check(C.cuda_unload_module(g.c, module)); unloading == nil {
			unloading = err
		}
	}
	return errors.Join(unloading, g.check(C.cuda_close(g.c)))
}

func (g *cudaGPU) check(out C.outcome) error { return cudaError(g.c.cuda, out) }

// cudaValue returns the value that a call produced, or its error.
func cudaValue[T ~uintptr](g *cudaGPU, out C.outcome) (T, error) {
	if err := g.check(out); err != nil {
		return 0, err
	}
	return T(out.value), nil
}
