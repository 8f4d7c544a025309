// Package shm connects ranks on one Linux host through rings in shared memory.
//
// The memory has no name, so nothing is left behind and /dev/shm may be small or absent. It is handed over on a Unix
// socket, to processes of the same user only. That socket then wakes a sleeping peer and reports its death.
package shm

import "github.com/tutti/tutti/transport"

// New returns the shared-memory transport. Off Linux, its Listen fails with errors.ErrUnsupported.
func New() transport.Transport { return sharedMemory{} }

type sharedMemory struct{}

func (sharedMemory) Name() string { return "shm" }
