package bench

import (
	"errors"

	"github.com/tutti/tutti/internal/device"
)

// A Device is a *Device of package gpu, opened on the communicator of the run.
// The interface spares this package from importing that one, and so from cgo.
type Device interface{ Backend() *device.Device }

func (cfg Config) checkDevice() error {
	switch {
	case cfg.Device == nil:
		return nil
	case cfg.Device.Backend() == nil:
		return errors.New("the Device is not open; get one from gpu.Open and check its error, or leave the field unset")
	case cfg.Collective == Sparse:
		return errors.New("sparse takes no device buffers; leave Device unset")
	}
	return nil
}

// hostBuffersOfDevice counts the buffers in host memory: one to fill and check the device's two, and those two if there is no GPU.
func (cfg Config) hostBuffersOfDevice() int64 {
	if cfg.Device.Backend().GPU == nil {
		return 3
	}
	return 1
}
