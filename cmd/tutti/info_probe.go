package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/gpu"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

type hostInfo struct {
	Version    string          `json:"version"`
	Go         string          `json:"go"`
	OS         string          `json:"os"`
	Arch       string          `json:"arch"`
	Cgo        bool            `json:"cgo"`
	Kernels    string          `json:"kernels"`
	Transports []transportInfo `json:"transports"`
	GPU        gpuInfo         `json:"gpu"`
}

type transportInfo struct {
	Name   string `json:"name"`
	Works  bool   `json:"works"`
	Reason string `json:"reason,omitempty"`
}

// gpuInfo describes only the first GPU, since opening one creates a CUDA context, which takes memory from its other users.
type gpuInfo struct {
	Path    string `json:"path"`
	Reason  string `json:"reason,omitempty"`
	Devices int    `json:"devices"`
	Name    string `json:"name,omitempty"`
	Memory  int64  `json:"memory,omitempty"`
	CUDA    string `json:"cuda,omitempty"`
	NCCL    string `json:"nccl,omitempty"`
}

func probeHost(ctx context.Context, requireGPU bool) (h hostInfo, err error) {
	h = hostInfo{
		Version: comm.Version(), Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH,
		Cgo: builtWithCgo(), Kernels: kernel.Name(),
	}
	for _, t := range []transport.Transport{shm.New(), tcp.New(), mux.New()} {
		h.Transports = append(h.Transports, probeTransport(ctx, t))
	}
	h.GPU, err = probeGPU(ctx, requireGPU)
	return h, err
}

func builtWithCgo() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

func probeTransport(ctx context.Context, t transport.Transport) transportInfo {
	endpoint, err := t.Listen(ctx, transport.Config{Host: netip.MustParseAddr("127.0.0.1"), Size: 1, Key: []byte(rand.Text())})
	if err == nil {
		err = endpoint.Close()
	}
	if err != nil {
		return transportInfo{Name: t.Name(), Reason: err.Error()}
	}
	return transportInfo{Name: t.Name(), Works: true}
}

func probeGPU(ctx context.Context, require bool) (_ gpuInfo, err error) {
	if err := checkGPUPath(); err != nil {
		return gpuInfo{}, err
	}
	job, err := comm.Local(ctx, 1)
	if err != nil {
		return gpuInfo{}, err
	}
	defer func() { err = errors.Join(err, job[0].Close()) }()
	dev, err := gpu.Open(ctx, job[0], gpu.WithRequireGPU(require))
	if err != nil {
		return gpuInfo{}, err
	}
	about := dev.Info()
	return gpuInfo{
		Path: about.Path.String(), Reason: about.Reason, Devices: about.Devices,
		Name: about.Name, Memory: about.Memory, CUDA: about.CUDA, NCCL: about.NCCL,
	}, dev.Close()
}
