package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
)

const opening = "gpu.Open"

// A Device is one rank's GPU, or the host memory that stands in for one. Its methods are safe for concurrent use.
//
// Its buffers can be used on any communicator, also after [comm.Comm.Shrink] or [comm.Comm.Grow]. Each agrees on a path of its own,
// in its first collective on them.
type Device struct {
	backend *device.Device
	info    Info
}

// Info describes a [Device], and what the first communicator to use it has agreed on.
type Info struct {
	Path   Path   // Auto until then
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
//
// On a communicator that [comm.Comm.IsGrown], it involves no other rank, so newcomers can call it while the others keep their devices.
// The ranks then agree on a path in their first collective on device buffers.
func Open(ctx context.Context, c *comm.Comm, options ...Option) (*Device, error) {
	s, err := resolveOptions(os.Getenv, options)
	switch {
	case c.IsGrown() && err != nil:
		return nil, errorOf(opening, call.Invalid("%v", err))
	case c.IsGrown():
		return openAlone(c, s)
	case err != nil:
		return nil, reportInvalid(ctx, c, err)
	}
	d, err := newDevice(&s, max(c.LocalRank(), 0)) // the collective reports a communicator that cannot be used
	if err != nil {
		return nil, reportInvalid(ctx, c, err)
	}
	nothing, _ := Alloc[byte](d, 0) // which asks nothing of the GPU
	if err := agreeOnPath(ctx, c, nothing.region); err != nil {
		_ = d.Close() // the first error says more
		return nil, err
	}
	_ = nothing.Free() // it has no memory
	return d, nil
}

func openAlone(c *comm.Comm, s settings) (*Device, error) {
	// A newcomer that the launcher has started in a lost rank's place should take that rank's GPU, not the last one.
	localRank, err := strconv.Atoi(os.Getenv(jobenv.LocalRank))
	if err != nil || localRank < 0 {
		localRank = c.LocalRank()
	}
	d, err := newDevice(&s, localRank)
	switch {
	case err != nil:
		return nil, errorOf(opening, call.Invalid("%v", err))
	case s.Require && s.NoGPU != nil:
		return nil, errorOf(opening, fmt.Errorf("%w: a GPU is required, but %w", ErrUnavailable, s.NoGPU))
	}
	return d, nil
}

func newDevice(s *settings, localRank int) (*Device, error) {
	d := &Device{info: Info{Index: -1}}
	if err := d.findGPU(s, localRank); err != nil {
		return nil, err
	}
	d.backend = device.New(s.Config)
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
	if d.Backend() == nil {
		return Info{Index: -1}
	}
	info, agreed := d.info, d.backend.Agreement()
	info.Path, info.Reason = Path(agreed.Path), agreed.Reason
	if v := agreed.NCCLVersion; v != 0 {
		info.NCCL = fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100)
	}
	return info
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
