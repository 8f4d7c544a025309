package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
)

const opening = "gpu.Open"

// A Device is one rank's GPU, or the host memory that stands in for one. Its methods are safe for concurrent use.
//
// Its buffers can be used on any communicator, also after [comm.Comm.Shrink]. Each agrees on a path of its own,
// in its first collective on them.
type Device struct {
	backend *device.Device
	info    Info
}

// Info describes a [Device], and what the communicator that opened it has agreed on.
type Info struct {
	Path   Path
	Reason string // why no faster path is used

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
	s, err := resolveOptions(os.Getenv, options)
	if err != nil {
		return nil, reportInvalid(ctx, c, err)
	}
	local, err := c.SplitByHost(ctx)
	if err != nil {
		return nil, asOpening(err)
	}
	localRank := local.Rank()
	_ = local.Close() // nothing was sent on it
	d := &Device{info: Info{Index: -1}}
	if err := d.findGPU(&s, localRank); err != nil {
		return nil, reportInvalid(ctx, c, err)
	}
	d.backend = device.New(s.Config)
	nothing, _ := Alloc[byte](d, 0) // which asks nothing of the GPU
	if err := agreeOnPath(ctx, c, nothing.region); err != nil {
		_ = d.Close() // the first error says more
		return nil, err
	}
	agreed := d.backend.Agreement()
	d.info.Path, d.info.Reason = Path(agreed.Path), agreed.Reason
	if agreed.NCCLVersion != 0 {
		d.info.NCCL = fmt.Sprintf("%d.%d.%d", agreed.NCCLVersion/10000, agreed.NCCLVersion/100%100, agreed.NCCLVersion%100)
	}
	_ = nothing.Free() // it has no memory
	return d, nil
}

// findGPU opens this rank's GPU, or records in s why it has none. It returns an error only for a mistake of the user's.
func (d *Device) findGPU(s *settings, localRank int) error {
	if s.Requested == device.Host {
		s.NoGPU = errors.New("host memory was asked for, by " + jobenv.GPU + " or WithPath")
		return nil
	}
	driver, err := loadDriver(librariesIn(os.Getenv))
	s.NoGPU = err
	if err != nil {
		return nil
	}
	if !s.hasIndex {
		s.index = localRank % driver.Devices()
	} else if s.index >= driver.Devices() {
		return fmt.Errorf("there is no GPU %d; give WithIndex one from 0 to %d, or change CUDA_VISIBLE_DEVICES", s.index, driver.Devices()-1)
	}
	gpu, err := driver.Open(s.index)
	s.NoGPU = err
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

// agreeOnPath runs an empty collective on r, in which the ranks agree on a path.
func agreeOnPath(ctx context.Context, c *comm.Comm, r device.Region) error {
	r.Label = opening
	return asOpening(c.Do(ctx, comm.Broadcast(Buffer[byte]{r}, 0)))
}

// reportInvalid makes an invalid call in place of the collective, so that the other ranks do not wait for this one.
func reportInvalid(ctx context.Context, c *comm.Comm, mistake error) error {
	return agreeOnPath(ctx, c, device.Region{Err: call.Invalid("%v", mistake)})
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

// Close frees the device's buffers and its working memory. It is not a collective, but waits up to a second for the
// other ranks on this host to unmap that memory; if they take longer, it is freed later. Closing again does nothing.
// While a call on its buffers is in progress, it is [comm.ErrInvalid] and does nothing.
func (d *Device) Close() error {
	if d.Backend() == nil {
		return errNoDevice("gpu.Close")
	}
	return errorOf("gpu.Close", d.backend.Close())
}

// Backend is how package bench allocates on d without importing this package and cgo. Programs have no use for it.
// It returns nil unless d is from [Open].
func (d *Device) Backend() *device.Device {
	if d == nil {
		return nil
	}
	return d.backend
}

func errNoDevice(op string) error {
	return errorOf(op, call.Invalid("there is no Device; get one from Open, and check its error"))
}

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
