package gpu

import (
	"cmp"
	"fmt"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
)

// A Path is how a communicator's collectives move device buffers. All its ranks take the same one.
type Path uint8

const (
	// Auto stands for the first of the following that works.
	Auto = Path(device.Auto)
	// NCCL needs that library, and a GPU of its own for each rank.
	NCCL = Path(device.NCCL)
	// IPC is for ranks on one host, which map each other's device memory. They may share a GPU.
	IPC = Path(device.IPC)
	// Staged copies through pinned host memory and the communicator's own links. Some ranks may have no GPU.
	Staged = Path(device.Staged)
	// Host is the fallback: no rank has a GPU, and the buffers are in host memory.
	Host = Path(device.Host)
)

// String returns "auto", "nccl", "ipc", "staged" or "host".
func (p Path) String() string { return device.Path(p).String() }

// An Option adjusts a [Device].
type Option struct {
	apply func(*settings)
}

type settings struct {
	device.Config
	index    int
	hasIndex bool
}

// WithPath allows only that path: if it does not work, that is [ErrUnavailable]. One rank's choice binds all, except that
// [Host] only makes this rank leave its GPU alone. The default is TUTTI_GPU, or else [Auto].
func WithPath(p Path) Option { return Option{func(s *settings) { s.Requested = device.Path(p) }} }

// WithRequireGPU sets whether it is [ErrUnavailable], on all ranks, if any would fall back to host memory.
func WithRequireGPU(require bool) Option { return Option{func(s *settings) { s.Require = require }} }

// WithIndex sets which of the GPUs that CUDA shows to this process it uses, if there are any.
// By default the communicator's ranks on each host take them in turn.
func WithIndex(index int) Option {
	return Option{func(s *settings) { s.index, s.hasIndex = index, true }}
}

func resolveOptions(env jobenv.Env, options []Option) (s settings, err error) {
	s.Config = device.Config{
		Limits: device.DefaultLimits, HostID: env("NCCL_HOSTID"),
		NamedCUDA: env(jobenv.CUDALibrary) != "", NamedNCCL: env(jobenv.NCCLLibrary) != "",
	}
	if s.Requested, err = device.ParsePath(jobenv.GPU, env(jobenv.GPU)); err != nil {
		return s, err
	}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	switch {
	case s.Requested > device.Host:
		return s, fmt.Errorf("there is no %v; give WithPath one of Auto, NCCL, IPC, Staged and Host", s.Requested)
	case s.index < 0:
		return s, fmt.Errorf("the GPU's index is %d; give WithIndex one from 0", s.index)
	}
	return s, nil
}

// libraries holds what dlopen is given.
type libraries struct{ cuda, nccl string }

func librariesIn(env jobenv.Env) libraries {
	return libraries{cmp.Or(env(jobenv.CUDALibrary), "libcuda.so.1"), cmp.Or(env(jobenv.NCCLLibrary), "libnccl.so.2")}
}
