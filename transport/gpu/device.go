package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/engine"
)

const opening = "gpu.Open"

// A Device is one rank's GPU, or the host memory that stands in for one. Its methods are safe for concurrent use.
//
// Its buffers can be used on any communicator, also after [comm.Comm.Shrink]. Each agrees on a path of its own,
// in its first collective on them.
type Device struct {
	handle
	info Info
}

type handle = device.Handle

// Info describes a [Device], and what the communicator that opened it has agreed on.
type Info struct {
	Path   Path
	Reason string // why it is no faster one

	// On a rank with no GPU, Index is -1 and the rest is zero.
	Index, Devices int // which GPU, of how many that CUDA shows to this process
	Name           string
	Memory         int64  // bytes
	CUDA, NCCL     string // the versions of the driver, and of NCCL if that was loaded
}

// Open returns this rank's device. It is a collective, in which the ranks agree on a path.
//
// With no driver, no GPU or no cgo, it returns a device in host memory, whose [Device.Info] says why.
// TUTTI_CUDA_LIB and TUTTI_NCCL_LIB name libraries to load in place of libcuda.so.1 and libnccl.so.2.
func Open(ctx context.Context, c *comm.Comm, options ...Option) (*Device, error) {
	s, err := settle(os.Getenv, options)
	if err != nil {
		return nil, refuse(ctx, c, err)
	}
	neighbours, err := c.SplitByHost(ctx)
	if err != nil {
		return nil, asOpening(err)
	}
	place := neighbours.Rank()
	_ = neighbours.Close() // nothing was sent on it
	d := &Device{info: Info{Index: -1}}
	if err := d.findGPU(&s, place); err != nil {
		return nil, refuse(ctx, c, err)
	}
	inner := device.New(s.Config)
	d.handle = device.Hold(inner)
	nothing, _ := Alloc[byte](d, 0) // which asks nothing of the GPU
	if err := meet(ctx, c, nothing.region()); err != nil {
		_ = d.Close() // the first error says more
		return nil, err
	}
	agreed := inner.Agreement()
	d.info.Path, d.info.Reason = Path(agreed.Path), agreed.Reason
	if agreed.NCCLVersion != 0 {
		d.info.NCCL = fmt.Sprintf("%d.%d.%d", agreed.NCCLVersion/10000, agreed.NCCLVersion/100%100, agreed.NCCLVersion%100)
	}
	_ = nothing.Free() // it has no memory
	return d, nil
}

// findGPU sets the GPU of a rank at a place among those of its host, or why it has none. An error is the user's mistake.
func (d *Device) findGPU(s *settings, place int) error {
	if s.Wish == device.Host {
		s.Absent = errors.New("host memory was asked for, by " + jobenv.GPU + " or WithPath")
		return nil
	}
	driver, err := loadDriver(librariesIn(os.Getenv))
	s.Absent = err
	if err != nil {
		return nil
	}
	if !s.hasIndex {
		s.index = place % driver.Devices()
	} else if s.index >= driver.Devices() {
		return fmt.Errorf("there is no GPU %d; give WithIndex one from 0 to %d, or change CUDA_VISIBLE_DEVICES", s.index, driver.Devices()-1)
	}
	gpu, err := driver.Open(s.index)
	s.Absent = err
	if err != nil {
		return nil
	}
	about := gpu.About()
	s.GPU, d.info = gpu, Info{
		Index: s.index, Devices: driver.Devices(), Name: about.Name, Memory: about.Memory,
		CUDA: fmt.Sprintf("%d.%d", driver.Version()/1000, driver.Version()%1000/10),
	}
	return nil
}

// meet makes a collective that moves nothing.
func meet(ctx context.Context, c *comm.Comm, r device.Region) error {
	r.Label = opening
	return asOpening(c.Do(ctx, comm.Broadcast(bufferOf[byte](r), 0)))
}

// refuse takes this rank's turn with an invalid call, so that the others do not wait for it.
func refuse(ctx context.Context, c *comm.Comm, mistake error) error {
	return meet(ctx, c, device.Region{Err: engine.Invalid("%v", mistake)})
}

func asOpening(err error) error {
	if failure, ok := errors.AsType[*comm.Error](err); ok {
		failure.Op = opening
	}
	return err
}

// Info describes the device.
func (d *Device) Info() Info {
	if d == nil {
		return Info{Index: -1}
	}
	return d.info
}

// Close frees the device's buffers and its working memory. It is no collective, but waits up to a second for the
// other ranks on this host to let go of that, and else leaves it to be freed when they have. Closing again does nothing.
// While a call on its buffers is in progress, it is [comm.ErrInvalid] and does nothing.
func (d *Device) Close() error {
	inner, err := d.inner()
	if err == nil {
		err = inner.Close()
	}
	return errorOf("gpu.Close", err)
}

func (d *Device) inner() (*device.Device, error) {
	if d == nil || device.Of(d) == nil {
		return nil, engine.Invalid("there is no Device; get one from Open, and check its error")
	}
	return device.Of(d), nil
}
