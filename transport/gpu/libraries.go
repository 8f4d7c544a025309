package gpu

import (
	"cmp"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// libraries holds what dlopen is given.
type libraries struct{ cuda, nccl string }

func librariesIn(env jobenv.Env) libraries {
	return libraries{cmp.Or(env(jobenv.CUDALibrary), "libcuda.so.1"), cmp.Or(env(jobenv.NCCLLibrary), "libnccl.so.2")}
}
