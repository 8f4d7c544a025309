//go:build linux

package main

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bench"
	"github.com/tutti/tutti/test/fakegpu"
)

// withoutGPU hides any GPU that the host has.
func (r *run) withoutGPU() *run {
	return r.with("TUTTI_GPU=", "TUTTI_CUDA_LIB="+filepath.Join(r.tmp, "missing.so"))
}

func (r *run) withFakeGPUs(count string) *run {
	if !builtWithCgo() {
		r.t.Skip("loading a driver needs cgo")
	}
	return r.with(fakegpu.Build(r.t).Env()...).with("TUTTI_GPU=", "NCCL_HOSTID=", fakegpu.Devices+"="+count)
}

func (l launcher) testBenchDevice(t *testing.T) {
	const quick = " --ranks 2 -b 8 -e 512K -f 256 -n 1 -w 0"
	t.Run("falls back", func(t *testing.T) {
		out := l.bench(t, "allreduce --device"+quick).withoutGPU().start().finish(0)
		assert.Contains(t, out, "# memory device, wide false, reproducible false\n# device buffers: path host, GPU none\n# reason: no GPU: ")
		assert.Contains(t, out, "# Out of bounds values : 0 OK")
		assert.NotContains(t, out, "FAKE")
	})
	t.Run("says once that a GPU is required", func(t *testing.T) {
		r := l.bench(t, "allreduce --require-gpu --ranks 3").withoutGPU()
		assert.Empty(t, r.start().finish(1))
		assert.Equal(t, 1, strings.Count(r.stderr.String(), "a GPU is required"), &r.stderr)
	})
	t.Run("refuses an unknown path", func(t *testing.T) {
		l.bench(t, "allreduce --device"+quick).with("TUTTI_GPU=fast").expectError(1, `TUTTI_GPU is "fast"`)
	})
	for _, test := range []struct{ args, gpus, path, want string }{
		{"allreduce --algo auto", "2", "", "nccl"},
		{"allreduce --algo ring", "2", "", "staged"},
		{"broadcast", "1", "", "ipc"},
		{"sendrecv", "1", "", "ipc"},
		{"alltoallv", "2", "staged", "staged"},
	} {
		t.Run(test.args+" takes "+test.want, func(t *testing.T) {
			out := l.bench(t, test.args+" --require-gpu"+quick).withFakeGPUs(test.gpus).with("TUTTI_GPU=" + test.path).start().finish(0)
			assert.Contains(t, out, "# device buffers: path "+test.want+", GPU "+fakegpu.Name+"\n")
			assert.Contains(t, out, "the times and bandwidths mean nothing")
			assert.Contains(t, out, "# Out of bounds values : 0 OK")
		})
	}
	t.Run("prints JSON", func(t *testing.T) {
		r := l.command(t, "-n", "2", l.tutti, "bench", "scan", "--device", "-e", "8", "-n", "1", "--json").withFakeGPUs("2").with("TUTTI_GPU=ipc")
		var report bench.Report
		require.NoError(t, json.Unmarshal([]byte(r.start().finish(0)), &report))
		assert.Equal(t, &bench.Route{Path: "ipc", Reason: "it was asked for", GPU: fakegpu.Name, Fake: true}, report.Device)
	})
}

func (l launcher) testInfo(t *testing.T) {
	info := func(t *testing.T, flags ...string) *run {
		r := l.command(t)
		r.Args = append([]string{l.tutti, "info"}, flags...)
		return r
	}
	out := info(t).withoutGPU().start().finish(0)
	assert.Contains(t, out, ", "+runtime.Version()+", linux/"+runtime.GOARCH+", ")
	assert.Contains(t, out, "transports: shm, tcp, mux\ngpu path:   host\nreason:     no GPU: ")
	info(t, "--require-gpu").with("TUTTI_GPU=host").expectError(1, "a GPU is required")
	info(t).with("TUTTI_GPU=fast").expectError(1, `TUTTI_GPU is "fast"`, "nccl, ipc, staged, host")

	t.Run("with a GPU", func(t *testing.T) {
		assert.Regexp(t, "gpu path: +nccl\ngpu: +"+fakegpu.Name+", 4096 MiB; the first of 2\n", info(t).withFakeGPUs("2").start().finish(0))
		var got hostInfo
		require.NoError(t, json.Unmarshal([]byte(info(t, "--json", "--require-gpu").withFakeGPUs("2").start().finish(0)), &got))
		assert.True(t, got.Cgo)
		assert.Regexp(t, `^\d+\.\d+$`, got.GPU.CUDA)
		assert.Equal(t, gpuInfo{Path: "nccl", Devices: 2, Name: fakegpu.Name, Memory: 4 << 30, CUDA: got.GPU.CUDA, NCCL: "2.29.3"}, got.GPU)
	})
}

func (l launcher) testGPUExample(t *testing.T) {
	program := buildExample(t, "gpu")
	expect := func(r *run, path string) {
		assert.Subset(r.t, r.sortedLines(), []string{
			"path: " + path,
			"rank 0: the mean is 1, and its left neighbour sent 2",
			"rank 1: the mean is 1, and its left neighbour sent 0",
			"rank 2: the mean is 1, and its left neighbour sent 1",
		})
	}
	expect(l.command(t, "-n", "3", program).withoutGPU(), "host")
	required := l.command(t, "-n", "1", program, "-require-gpu").withoutGPU()
	assert.Empty(t, required.start().finish(1))
	assert.Contains(t, required.stderr.String(), "a GPU is required")
	t.Run("with a GPU", func(t *testing.T) { expect(l.command(t, "-n", "3", program, "-require-gpu").withFakeGPUs("1"), "ipc") })
}
