package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/device"
)

// A Route says how the calls of a run move device buffers.
type Route struct {
	// Path is "nccl", "ipc", "staged" or "host". It is "staged" if the config keeps every call off a faster path.
	Path   string `json:"path"`
	Reason string `json:"reason"` // why no faster path is used
	Except string `json:"except"` // what sendrecv or barrier does, since Path does not apply to them
	GPU    string `json:"gpu"`    // the distinct names of the ranks' GPUs
	Fake   bool   `json:"fake"`   // some GPU is simulated, so the times mean nothing
}

// RouteOf returns the [Report.Device] of a run before that begins. It is a collective, like [Run].
func RouteOf(ctx context.Context, c *comm.Comm, cfg Config) (*Route, error) {
	if err := cfg.Check(c.Size()); err != nil || cfg.Device == nil {
		return nil, err
	}
	d := cfg.Device.Backend()
	names, err := gpuNames(ctx, c, d)
	if err != nil {
		return nil, err
	}
	r := cfg.route(d.Agreement())
	r.GPU, r.Fake = names, strings.Contains(strings.ToLower(names), "fake")
	return &r, nil
}

func (cfg Config) route(agreed device.Agreement) Route {
	r := Route{Path: agreed.Path.String(), Reason: agreed.Reason}
	staged := func(cause string) Route {
		return Route{Path: device.Staged.String(), Reason: fmt.Sprintf("%s, so the calls go through host memory and not by %s", cause, agreed.Path)}
	}
	switch c := collectiveNamed(cfg.Collective); {
	case agreed.Path == device.Host:
	case c.name == barrier:
		r.Except = "a barrier has no buffers, and runs on the host"
	case c.name == sendRecv:
		r.Except = "messages never use NCCL: long ones go by IPC within a host, unless staged was asked for, and the rest through host memory"
	case agreed.Path == device.Staged:
	case cfg.forcesAlgorithm():
		return staged("--algo forces an algorithm of the host's")
	case cfg.Reproducible && c.kind.Reduces():
		return staged("--reproducible reduces on the host")
	}
	return r
}

func gpuNames(ctx context.Context, c *comm.Comm, d *device.Device) (string, error) {
	own, all := make([][128]byte, 1), make([][128]byte, c.Size())
	if d.GPU != nil {
		copy(own[0][:], d.GPU.About().Name)
	}
	if err := c.Do(ctx, comm.AllGather(all, own)); err != nil {
		return "", err
	}
	var names []string
	for _, padded := range all {
		if name := string(bytes.TrimRight(padded[:], "\x00")); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", "), nil
}

// Heading returns the comment lines that describe the route above a table.
func (r *Route) Heading() string {
	text := fmt.Sprintf("# device buffers: path %s, GPU %s", r.Path, cmp.Or(r.GPU, "none"))
	if r.Reason != "" {
		text += "\n# reason: " + r.Reason
	}
	if r.Except != "" {
		text += "\n# except: " + r.Except
	}
	if r.Fake {
		text += "\n# THE GPU IS A FAKE: the times and bandwidths mean nothing"
	}
	return text
}
