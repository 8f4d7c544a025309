package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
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
		if !*asJSON {
			info.print(cmd.OutOrStdout())
			return nil
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(info)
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
