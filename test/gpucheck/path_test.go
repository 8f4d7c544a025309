//go:build linux

package gpucheck

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

const twoDevices = fakegpu.Devices + "=2"

func TestTheRanksTakeTheFastestPathThatWorks(t *testing.T) {
	needsFake(t)
	without := func(symbol string) func(*testing.T) []string {
		return func(t *testing.T) []string { return fakegpu.BuildWithout(t, symbol).Env() }
	}
	set := func(variables ...string) func(*testing.T) []string {
		return func(*testing.T) []string { return variables }
	}
	for _, c := range []struct {
		name    string
		devices int
		second  func(*testing.T) []string // what is amiss on rank 1
		path    gpu.Path
		reason  string
	}{
		{"a GPU each", 2, set(), gpu.NCCL, ""},
		{"one GPU", 1, set(), gpu.IPC, "no NCCL: ranks 0 and 1 share a GPU"},
		{"no NCCL", 2, set(jobenv.NCCLLibrary + "=/no/such/libnccl.so.2"), gpu.IPC, "no NCCL: on rank 1, "},
		{"a symbol of NCCL", 2, without("ncclSend"), gpu.IPC, "ncclSend"},
		{"NCCL fails to connect", 2, set(fakegpu.Fail + "=ncclCommInitRankConfig:1:2"), gpu.IPC, "no NCCL: on rank 1, "},
		{"NCCL is too old", 2, set(fakegpu.NCCLVersion + "=21805"), gpu.IPC, "is NCCL 2.18.5, which is too old"},
		{"NCCL's collectives fail", 2, set(fakegpu.Fail + "=ncclAllReduce:1:2"), gpu.IPC, "no NCCL: on rank 1, a trial of the path failed: "},
		{"NCCL's transfers fail", 2, set(fakegpu.Fail + "=ncclSend:1:2"), gpu.IPC, "no NCCL: on rank 1, a trial of the path failed: "},
		{"NCCL's collectives lose data", 2, set(fakegpu.Lose + "=ncclAllReduce:1"), gpu.IPC, "a trial of the path failed: the data is wrong"},
		{"NCCL's transfers lose data", 2, set(fakegpu.Lose + "=ncclGroupEnd:1"), gpu.IPC, "no NCCL: on rank 1, a trial of the path failed: the data is wrong"},
		{"IPC loses data", 1, set(fakegpu.Lose + "=cuMemcpyAsync:1"), gpu.Staged, "no IPC: a trial of the path failed: the data is wrong"},
		{"kernels do not run", 1, set(fakegpu.Fail + "=cuLaunchKernel:1:1"), gpu.Staged, "no IPC: on rank 1, a trial of the path failed: "},
		{"a handle does not open", 1, set(fakegpu.Fail + "=cuIpcOpenMemHandle:1:1"), gpu.Staged, "no IPC: on rank 1, rank 0's memory cannot be mapped"},
		{"no room for a workspace", 1, set(fakegpu.Memory + "=20000"), gpu.Staged, "no IPC: on rank 1, cannot allocate"},
		{"kernels do not compile", 2, set(fakegpu.Fail + "=cuModuleLoadDataEx:1:218"), gpu.Staged, "cuModuleLoadDataEx"},
		{"a symbol of the driver", 1, without("cuMemAlloc_v2"), gpu.Staged, "cuMemAlloc_v2"},
		{"one rank asks for a path", 2, set(jobenv.GPU + "=staged"), gpu.Staged, "it was asked for"},
		{"no device", 0, set(), gpu.Host, "no GPU: "},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := job{setup: setup{path: c.path, ranks: 2, automatic: true}, env: func(rank int) []string {
				return append([]string{fmt.Sprint(fakegpu.Devices, "=", c.devices)}, onRankOne(c.second(t)...)(rank)...)
			}}
			j.run(t, func(r rank) {
				info := r.dev.Info()
				assert.Contains(t, info.Reason, c.reason)
				if c.path == gpu.NCCL {
					assert.Equal(t, gpu.Info{Path: c.path, Index: r.Rank(), Devices: 2, Name: fakegpu.Name, Memory: 4 << 30, CUDA: "13.0", NCCL: "2.29.3"}, info)
				}
				sweep(t, r, []string{"allreduce"}, 100)
			})
		})
	}
}

func TestAllFallBackIfNCCLMovesNothing(t *testing.T) {
	needsFake(t)
	job{setup: setup{ranks: 2, automatic: true}, env: onAll(twoDevices)}.runBare(t, func(r rank) {
		device.DefaultLimits.TrialWithin = 10 * time.Millisecond
		if r.Rank() == 1 {
			r.stallNCCL(t)
		}
		r.dev = must(gpu.Open(r.ctx, r.Comm))
		defer func() { assert.NoError(t, r.dev.Close()) }()
		require.Equal(t, gpu.IPC, r.dev.Info().Path)
		assert.Contains(t, r.dev.Info().Reason, "a trial of the path has not ended in 10ms")
		sweep(t, r, []string{"allreduce"}, 100)
	})
}

// Where rank 0 never joins, a join that blocks would do so for ever.
func TestABlockingNCCLCannotHangTheJoin(t *testing.T) {
	needsFake(t)
	const blocking = "NCCL_COMM_BLOCKING=1"
	file := filepath.Join(t.TempDir(), "nccl.conf")
	require.NoError(t, os.WriteFile(file, []byte(blocking+"\n"), 0o600))
	inFile, neverJoins := "NCCL_CONF_FILE="+file, fakegpu.Fail+"=ncclCommInitRankConfig:1:2"
	for _, c := range []struct {
		name   string
		env    [2][]string
		reason string
		stuck  bool // rank 1 is left with a thread in NCCL
	}{
		{"in the environment", [2][]string{{neverJoins}, {blocking}}, "no NCCL: on rank 1, NCCL_COMM_BLOCKING is 1", false},
		{"in every file", [2][]string{{neverJoins, inFile}, {inFile}}, "no NCCL: on rank 0, NCCL_COMM_BLOCKING is 1", false},
		{"in one file", [2][]string{{neverJoins}, {inFile}}, "no NCCL: on rank 0, joining failed", true},
		{"in one file, and all join", [2][]string{nil, {inFile}}, "NCCL_COMM_BLOCKING is 1", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := job{setup: setup{path: gpu.IPC, ranks: 2, automatic: true}, env: func(rank int) []string { return append(c.env[rank], twoDevices) }}
			if c.stuck {
				j.dies = 1 + 1
			}
			j.run(t, func(r rank) {
				assert.Contains(t, r.dev.Info().Reason, c.reason)
				sweep(t, r, []string{"allreduce"}, 100)
				if c.stuck {
					killRankOne(r)
				}
			})
		})
	}
}

func TestAFallbackCanBeAnError(t *testing.T) {
	each(t, []setup{host.of(2), mixed.of(2)}, func(t *testing.T, s setup) {
		job{setup: s}.runBare(t, func(r rank) {
			_, err := gpu.Open(r.ctx, r.Comm, gpu.WithRequireGPU(r.Rank() == 0))
			require.ErrorIs(t, err, gpu.ErrUnavailable)
			require.ErrorContains(t, err, fmt.Sprintf("gpu.Open on rank %d: the GPU path is not available: a GPU is required, but ", r.Rank()))
			require.Equal(t, s.mixed, strings.Contains(err.Error(), "but on rank 1, "), err)
			if r.Rank() == 0 {
				_, err = gpu.Open(r.ctx, r.Comm, gpu.WithPath(gpu.IPC))
			} else {
				_, err = gpu.Open(r.ctx, r.Comm)
			}
			require.ErrorIs(t, err, gpu.ErrUnavailable)
			require.NoError(t, r.Do(r.ctx, comm.Barrier()))
		})
	})
}

func TestMistakesInOpen(t *testing.T) {
	needsFake(t)
	job{setup: setup{ranks: 2, automatic: true}, env: onAll(twoDevices)}.runBare(t, func(r rank) {
		_, err := gpu.Open(r.ctx, r.Comm, gpu.WithPath([]gpu.Path{gpu.IPC, gpu.Staged}[r.Rank()]))
		require.ErrorIs(t, err, comm.ErrMismatch)
		_, err = gpu.Open(r.ctx, r.Comm, gpu.WithPath(gpu.NCCL), gpu.WithIndex(1))
		require.ErrorContains(t, err, "nccl is asked for, and there is no NCCL: ranks 0 and 1 share a GPU")
		_, err = gpu.Open(r.ctx, nil)
		require.ErrorIs(t, err, comm.ErrInvalid)
		_, err = gpu.Open(r.ctx, r.Comm, gpu.WithIndex(2))
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorContains(t, err, "give WithIndex one from 0 to 1")
		if r.Rank() == 1 {
			t.Setenv(jobenv.GPU, "cuda")
		}
		_, err = gpu.Open(r.ctx, r.Comm)
		require.ErrorIs(t, err, []error{comm.ErrAborted, comm.ErrInvalid}[r.Rank()])
		require.ErrorContains(t, err, `TUTTI_GPU is "cuda"; set it to one of auto, nccl, ipc, staged, host`)
	})
}

func TestALibraryThatWasNamedAndIsUnusableIsLogged(t *testing.T) {
	o := job{setup: host.of(2), env: onAll(jobenv.Log + "=warn")}.run(t, func(r rank) {
		assert.Equal(t, -1, r.dev.Info().Index)
	})
	for _, output := range o.output {
		assert.Contains(t, output, "a library that was named cannot be used")
	}
}
