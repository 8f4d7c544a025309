//go:build cgo

package gpu

// #include "driver_calls.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/tutti/tutti/internal/device/cuda"
)

func (g *cudaGPU) Alloc(bytes int) (cuda.Pointer, error) {
	return cudaValue[cuda.Pointer](g, C.cuda_alloc(g.c, C.size_t(bytes)))
}

func (g *cudaGPU) Free(p cuda.Pointer) error { return g.check(C.cuda_free(g.c, C.cu_pointer(p))) }

func (g *cudaGPU) AllocPinned(bytes int) ([]byte, error) {
	var p unsafe.Pointer
	if err := g.check(C.cuda_alloc_pinned(g.c, &p, C.size_t(bytes))); err != nil { //nolint:gocritic // A false alarm about the code that cgo generates.
		return nil, err
	}
	return unsafe.Slice((*byte)(p), bytes), nil
}

func (g *cudaGPU) FreePinned(b []byte) error {
	return g.check(C.cuda_free_pinned(g.c, unsafe.Pointer(unsafe.SliceData(b))))
}

func (g *cudaGPU) Locate(p cuda.Pointer) (base cuda.Pointer, bytes int, err error) {
	var place C.cuda_place
	out := C.cuda_locate(g.c, C.cu_pointer(p), &place)
	switch {
	case out.code != C.tutti_CUDA_SUCCESS && out.code != C.tutti_CUDA_ERROR_INVALID_VALUE:
		return 0, 0, g.check(out)
	case out.code != C.tutti_CUDA_SUCCESS || place.kind == 0:
		return 0, 0, fmt.Errorf("CUDA does not know the address %#x: it is host memory, or has been freed", p)
	case place.kind == C.tutti_CU_MEMORYTYPE_HOST:
		return 0, 0, fmt.Errorf("%#x is a host pointer, not memory of device %d", p, g.about.Index)
	case int(place.device) != g.about.Index:
		return 0, 0, fmt.Errorf("%#x is memory of device %d, not of device %d", p, place.device, g.about.Index)
	}
	return cuda.Pointer(place.base), int(place.bytes), nil
}

func (g *cudaGPU) Export(p cuda.Pointer) (cuda.Handle, error) {
	var h cuda.Handle
	err := g.check(C.cuda_export(g.c, C.cu_pointer(p), (*C.cu_ipc_handle)(unsafe.Pointer(&h))))
	return h, err
}

func (g *cudaGPU) Import(h cuda.Handle) (cuda.Pointer, error) {
	return cudaValue[cuda.Pointer](g, C.cuda_import(g.c, (*C.cu_ipc_handle)(unsafe.Pointer(&h))))
}

func (g *cudaGPU) Unimport(p cuda.Pointer) error {
	return g.check(C.cuda_unimport(g.c, C.cu_pointer(p)))
}
