package gpu

import (
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/device/cuda"
)

// The kinds of error beyond those of package comm, for errors.Is. A freed buffer or a wrong pointer is [comm.ErrInvalid].
var (
	// ErrUnavailable means that a GPU or a path was required, and says why there is none.
	ErrUnavailable = device.ErrUnavailable
	// ErrOutOfMemory means that the device, or pinned host memory, has no room.
	ErrOutOfMemory = cuda.ErrOutOfMemory
	// ErrDevice is any other error of CUDA or NCCL. In the midst of a call, it fails the communicator.
	ErrDevice = device.ErrDevice
)

func errorOf(op string, err error) error {
	if err == nil {
		return nil
	}
	return &comm.Error{Op: op, Rank: comm.NoRank, Peer: comm.NoRank, Err: err}
}
