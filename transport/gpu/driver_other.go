//go:build !cgo || !linux

package gpu

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/tutti/tutti/internal/device/cuda"
)

func loadDriver(libraries) (cuda.Driver, error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("tutti uses CUDA on Linux only, and this is %s", runtime.GOOS)
	}
	return nil, errors.New("the program was built without cgo; build it with CGO_ENABLED=1 and a C compiler")
}
