//go:build cgo

package gpu

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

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
	"unsafe"
)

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
