//go:build cgo

package gpu

// #include "driver_calls.h"
import "C"

import (
	"unsafe"

	"github.com/tutti/tutti/internal/device/cuda"
)

func (g *cudaGPU) NewStream() (cuda.Stream, error) {
	return cudaValue[cuda.Stream](g, C.cuda_new_stream(g.c))
}

func (g *cudaGPU) DestroyStream(s cuda.Stream) error {
	return g.check(C.cuda_destroy_stream(g.c, C.uintptr_t(s)))
}

func (g *cudaGPU) Idle(s cuda.Stream) (bool, error) {
	return g.ready(C.cuda_query_stream(g.c, C.uintptr_t(s)))
}

func (g *cudaGPU) RecordEvent(s cuda.Stream) (cuda.Event, error) {
	return cudaValue[cuda.Event](g, C.cuda_mark(g.c, C.uintptr_t(s)))
}

func (g *cudaGPU) EventDone(e cuda.Event) (bool, error) {
	return g.ready(C.cuda_query_event(g.c, C.uintptr_t(e)))
}

func (g *cudaGPU) DestroyEvent(e cuda.Event) error {
	return g.check(C.cuda_destroy_event(g.c, C.uintptr_t(e)))
}

func (g *cudaGPU) ready(query C.outcome) (bool, error) {
	if query.code == C.tutti_CUDA_ERROR_NOT_READY {
		return false, nil
	}
	err := g.check(query)
	return err == nil, err
}

func (g *cudaGPU) Upload(dst cuda.Pointer, src []byte, s cuda.Stream) error {
	host := unsafe.Pointer(unsafe.SliceData(src))
	return g.check(C.cuda_upload(g.c, C.cu_pointer(dst), host, C.size_t(len(src)), C.uintptr_t(s)))
}

func (g *cudaGPU) Download(dst []byte, src cuda.Pointer, s cuda.Stream) error {
	host := unsafe.Pointer(unsafe.SliceData(dst))
	return g.check(C.cuda_download(g.c, host, C.cu_pointer(src), C.size_t(len(dst)), C.uintptr_t(s)))
}

func (g *cudaGPU) Copy(dst, src cuda.Pointer, bytes int, s cuda.Stream) error {
	return g.check(C.cuda_copy(g.c, C.cu_pointer(dst), C.cu_pointer(src), C.size_t(bytes), C.uintptr_t(s)))
}

func (g *cudaGPU) Zero(dst cuda.Pointer, bytes int, s cuda.Stream) error {
	return g.check(C.cuda_zero(g.c, C.cu_pointer(dst), C.size_t(bytes), C.uintptr_t(s)))
}
