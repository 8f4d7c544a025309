package main

import (
	"context"
	"errors"
	"os"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/transport/gpu"
)

func (f *benchFlags) onDevice() bool { return f.device || f.requireGPU }

func checkGPUPath() error {
	_, err := device.ParsePath(jobenv.GPU, os.Getenv(jobenv.GPU))
	return err
}

// openDevice has rank 0 alone report that there is no GPU or no such path, since all ranks learn the same.
func openDevice(ctx context.Context, c *comm.Comm, requireGPU bool) (*gpu.Device, error) {
	dev, err := gpu.Open(ctx, c, gpu.WithRequireGPU(requireGPU))
	if !errors.Is(err, gpu.ErrUnavailable) {
		return dev, err
	}
	if c.Rank() == 0 {
		printError(err)
	}
	// The first rank to exit ends the job, which must not be before rank 0 has printed the error.
	_ = c.Do(ctx, comm.Barrier())
	return nil, errReported
}
