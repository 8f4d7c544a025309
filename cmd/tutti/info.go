package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/job/builtin"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/gpu"
)

const jobOfOne = "The path is that of a job of one rank. Ranks that share a GPU use ipc, and ranks on several hosts without NCCL use staged."

func newInfoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info [flags]",
		Short: "Show the version, and the kernels, transports and GPU that work on this host",
		Long: `Show the version, and the kernels, transports and GPU that work on this host.

Each transport is tried by listening, on loopback only. The GPU is the first that CUDA shows: set CUDA_VISIBLE_DEVICES
for another. TUTTI_GPU, TUTTI_CUDA_LIB and TUTTI_NCCL_LIB apply as in any program.
` + jobOfOne,
		Example: "  tutti info\n  tutti info --json --require-gpu",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	requireGPU := cmd.Flags().Bool("require-gpu", false, "fail if device buffers would fall back to host memory")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info, err := probeHost(cmd.Context(), *requireGPU)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), info)
		}
		info.print(cmd.OutOrStdout())
		return nil
	}
	return cmd
}

func (h hostInfo) print(out io.Writer) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(out, "%-12s%s\n", label+":", fmt.Sprintf(format, args...))
	}
	cgo := "without"
	if h.Cgo {
		cgo = "with"
	}
	line("version", "%s, %s, %s/%s, %s cgo", h.Version, h.Go, h.OS, h.Arch, cgo)
	line("kernels", "%s", h.Kernels)
	var working []string
	for _, t := range h.Transports {
		if t.Works {
			working = append(working, t.Name)
		}
	}
	line("transports", "%s", cmp.Or(strings.Join(working, ", "), "none"))
	for _, t := range h.Transports {
		if !t.Works {
			line("no "+t.Name, "%s", t.Reason)
		}
	}
	g := h.GPU
	line("gpu path", "%s", g.Path)
	if g.Reason != "" {
		line("reason", "%s", g.Reason)
	}
	if g.Devices > 0 {
		line("gpu", "%s, %d MiB; the first of %d", g.Name, g.Memory>>20, g.Devices)
		line("cuda", "%s", g.CUDA)
		line("nccl", "%s", cmp.Or(g.NCCL, "not loaded"))
		fmt.Fprintf(out, "\n%s\n", jobOfOne)
	}
}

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
	for _, t := range builtin.Transports() {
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

func checkGPUPath() error {
	_, err := device.ParsePath(jobenv.GPU, os.Getenv(jobenv.GPU))
	return err
}
