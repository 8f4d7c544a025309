//go:build cgo

package gpu

// #include <stdlib.h>
// #include "driver_calls.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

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
	if err := cmp.Or(err, refuseBlocking()); err != nil {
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
		unloading = cmp.Or(unloading, g.check(C.cuda_unload_module(g.c, module)))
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

func (g *cudaGPU) Locate(p cuda.Pointer, bytes int) (found int, err error) {
	var first C.cuda_place
	for found < bytes {
		var place C.cuda_place
		out := C.cuda_locate(g.c, C.cu_pointer(p)+C.cu_pointer(found), &place)
		if out.code != C.tutti_CUDA_SUCCESS && out.code != C.tutti_CUDA_ERROR_INVALID_VALUE && out.code != C.tutti_CUDA_ERROR_NOT_FOUND {
			return 0, g.check(out)
		}
		unusable := g.checkPlace(p, place)
		switch {
		case found == 0 && unusable != nil:
			return 0, unusable
		case found == 0:
			first = place
		// A program may map two reserved ranges end to end, but two allocations are neighbours only by chance.
		case unusable != nil, place.reserved != first.reserved && place.plain|first.plain != 0:
			return found, nil
		}
		found = int(cuda.Pointer(place.mapping)-p) + int(place.mapping_bytes)
	}
	return bytes, nil
}

func (g *cudaGPU) checkPlace(p cuda.Pointer, place C.cuda_place) error {
	switch {
	case place.kind == 0:
		return fmt.Errorf("CUDA does not know the address %#x: it is host memory, or has been freed", p)
	case place.kind == C.tutti_CU_MEMORYTYPE_HOST:
		return fmt.Errorf("%#x is a host pointer, not memory of device %d", p, g.about.Index)
	case int(place.device) != g.about.Index:
		return fmt.Errorf("%#x is memory of device %d, not of device %d", p, place.device, g.about.Index)
	case place.mapping_bytes == 0:
		return fmt.Errorf("%#x is reserved, but no memory is mapped there", p)
	}
	return nil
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

func (g *cudaGPU) Load(ptx, entry string) (cuda.Function, error) {
	module, err := g.compile(ptx)
	if err != nil {
		return 0, fmt.Errorf("compiling %s: %w", entry, err)
	}
	name := C.CString(entry)
	defer C.free(unsafe.Pointer(name))
	f, err := cudaValue[cuda.Function](g, C.cuda_find_function(g.c, module, name))
	if err != nil {
		return 0, errors.Join(fmt.Errorf("finding %s: %w", entry, err), g.check(C.cuda_unload_module(g.c, module)))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.modules = append(g.modules, module)
	return f, nil
}

func (g *cudaGPU) compile(ptx string) (C.uintptr_t, error) {
	text := C.CString(ptx)
	defer C.free(unsafe.Pointer(text))
	var log [4096]C.char
	out := C.cuda_load_module(g.c, text, &log[0], C.size_t(len(log)-1))
	err := g.check(out)
	if said := strings.TrimSpace(C.GoString(&log[0])); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return out.value, err
}

func (g *cudaGPU) Launch(f cuda.Function, blocks, threads int, s cuda.Stream, parameters ...uint64) error {
	return g.check(C.cuda_launch(g.c, C.uintptr_t(f), C.unsigned(blocks), C.unsigned(threads), C.uintptr_t(s),
		(*C.uint64_t)(unsafe.SliceData(parameters)), C.size_t(len(parameters))))
}
