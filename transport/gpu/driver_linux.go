//go:build cgo

package gpu

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include "driver_calls.h"

// dlerror belongs to the thread, which a goroutine may leave between two calls.
static void *open_library(const char *path, char *reason, size_t room) {
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!library) snprintf(reason, room, "%s", dlerror());
	return library;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device/cuda"
)

// A cudaDriver is a libcuda that has started.
type cudaDriver struct {
	table            *C.cuda_table // never freed, like the library
	version, devices int
	nccl             func() (*ncclLibrary, error) // loads it once, on first use: it is large
}

func loadDriver(paths libraries) (cuda.Driver, error) {
	library, err := openSharedLibrary(paths.cuda)
	if err != nil {
		return nil, fmt.Errorf("cannot load the CUDA driver (%w); install NVIDIA's driver, or set %s to the path of libcuda.so.1",
			err, jobenv.CUDALibrary)
	}
	d := &cudaDriver{
		table: (*C.cuda_table)(C.malloc(C.sizeof_cuda_table)),
		nccl:  sync.OnceValues(func() (*ncclLibrary, error) { return loadNCCLLibrary(paths.nccl) }),
	}
	if err := d.start(library, paths.cuda); err != nil {
		C.free(unsafe.Pointer(d.table))
		return nil, err
	}
	return d, nil
}

func (d *cudaDriver) start(library unsafe.Pointer, path string) error {
	if missing := C.cuda_resolve(d.table, library); missing != nil {
		return fmt.Errorf("%s has no %s, so it is too old or is not the CUDA driver; install a driver for CUDA 11.4 or later",
			path, C.GoString(missing))
	}
	var version, devices C.int
	out := C.cuda_start(d.table, &version, &devices)
	const noDevice = "the CUDA driver finds no device; check nvidia-smi and CUDA_VISIBLE_DEVICES"
	switch err := cudaError(d.table, out); {
	case out.code == C.tutti_CUDA_ERROR_STUB_LIBRARY:
		return fmt.Errorf("%s: %w; take its folder off LD_LIBRARY_PATH, or set %s to the path of the driver's libcuda.so.1",
			path, err, jobenv.CUDALibrary)
	case out.code == C.tutti_CUDA_ERROR_NO_DEVICE:
		return fmt.Errorf("%s: %w", noDevice, err)
	case err != nil:
		return fmt.Errorf("the CUDA driver did not start; check that nvidia-smi works: %w", err)
	case devices == 0:
		return errors.New(noDevice)
	}
	d.version, d.devices = int(version), int(devices)
	return nil
}

func (d *cudaDriver) Version() int { return d.version }

func (d *cudaDriver) Devices() int { return d.devices }

func (d *cudaDriver) Open(index int) (cuda.GPU, error) {
	if index < 0 || index >= d.devices {
		return nil, fmt.Errorf("there is no device %d: CUDA shows %d, counted from 0", index, d.devices)
	}
	var (
		gpu   C.cuda_gpu
		about C.cuda_about
	)
	if err := cudaError(d.table, C.cuda_open(d.table, C.int(index), &gpu, &about)); err != nil { //nolint:gocritic // A false alarm about the code that cgo generates.
		return nil, fmt.Errorf("opening device %d: %w", index, err)
	}
	return &cudaGPU{driver: d, c: gpu, about: cuda.About{
		Index:           index,
		Name:            C.GoString(&about.name[0]),
		UUID:            *(*[16]byte)(unsafe.Pointer(&about.uuid)),
		Memory:          int64(about.memory),
		Major:           int(about.major),
		Minor:           int(about.minor),
		Multiprocessors: int(about.multiprocessors),
	}}, nil
}

// cudaError describes a call of the driver that failed, and is nil for one that did not.
func cudaError(table *C.cuda_table, out C.outcome) error {
	if out.code == C.tutti_CUDA_SUCCESS {
		return nil
	}
	call := C.GoString(out.call)
	if out.code == C.tutti_CUDA_ERROR_STUB_LIBRARY { // The stub cannot name its own code.
		return fmt.Errorf("%s: CUDA_ERROR_STUB_LIBRARY (%d): this is NVIDIA's stub library, not a driver", call, out.code)
	}
	name := "unknown CUDA error"
	if known := C.cuda_error_name(table, out.code); known != nil {
		name = C.GoString(known)
	}
	if out.code == C.tutti_CUDA_ERROR_OUT_OF_MEMORY {
		return fmt.Errorf("%s: %s (%d): %w", call, name, out.code, cuda.ErrOutOfMemory)
	}
	return fmt.Errorf("%s: %s (%d)", call, name, out.code)
}

// openSharedLibrary loads a library and never unloads it: NVIDIA's libraries leave threads and exit handlers that need their code.
func openSharedLibrary(path string) (unsafe.Pointer, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var reason [1024]C.char
	library := C.open_library(name, &reason[0], C.size_t(len(reason)))
	if library == nil {
		return nil, errors.New(C.GoString(&reason[0]))
	}
	return library, nil
}
