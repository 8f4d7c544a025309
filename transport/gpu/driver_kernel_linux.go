//go:build cgo

package gpu

// #include <stdlib.h>
// #include "driver_calls.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tutti/tutti/internal/device/cuda"
)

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
