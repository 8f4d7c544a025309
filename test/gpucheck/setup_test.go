//go:build linux

package gpucheck

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport/gpu"
)

// A setup is a kind of job, and the path that its ranks must take.
type setup struct {
	path       gpu.Path
	ranks      int
	oneProcess bool
	mixed      bool // rank 1 has no GPU
	automatic  bool // the ranks are not told the path
}

var (
	host   = setup{path: gpu.Host, ranks: 3}
	staged = setup{path: gpu.Staged, ranks: 3}
	mixed  = setup{path: gpu.Staged, ranks: 3, mixed: true}
	ipc    = setup{path: gpu.IPC, ranks: 3}
	nccl   = setup{path: gpu.NCCL, ranks: 3}
	// neighbours need twoDevices. Unlike the ranks of nccl, they are on one host as NCCL sees it.
	neighbours = setup{path: gpu.NCCL, ranks: 2, automatic: true}

	paths = []setup{host, staged, ipc, nccl}
)

func (s setup) of(ranks int) setup {
	s.ranks = ranks
	return s
}

func (s setup) inOneProcess() setup {
	s.oneProcess = true
	return s
}

func (s setup) String() string {
	name := fmt.Sprint(s.path, "-", s.ranks)
	if s.mixed {
		name += "-mixed"
	}
	if s.oneProcess {
		name += "-goroutines"
	}
	return name
}

// each runs a subtest for each setup.
func each(t *testing.T, setups []setup, test func(t *testing.T, s setup)) {
	for _, s := range setups {
		t.Run(s.String(), func(t *testing.T) { test(t, s) })
	}
}

// pick is [long.Pick], except that real hardware always gets the full sweep.
func pick[T any](quick, full T) T {
	if *hardware {
		return full
	}
	return long.Pick(quick, full)
}

func needsFake(t testing.TB) {
	if *hardware {
		t.Skip("this steers the fake driver")
	}
}

// machine is what a job of one finds: on real hardware, or else whether this binary can load a driver at all.
var machine = sync.OnceValue(func() gpu.Info {
	world, err := comm.Local(context.Background(), 1)
	if err != nil {
		return gpu.Info{Path: gpu.Host, Reason: err.Error()}
	}
	defer func() { _ = world[0].Close() }()
	dev, err := gpu.Open(context.Background(), world[0])
	if err != nil {
		return gpu.Info{Path: gpu.Host, Reason: err.Error()}
	}
	defer func() { _ = dev.Close() }()
	return dev.Info()
})

// environment returns the variables of all ranks. It skips the test if the setup cannot be had here.
func (s setup) environment(t testing.TB) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "TUTTI_") && !strings.HasPrefix(v, "TUTTI_TEST_") && (!*hardware || !strings.Contains(v, "_LIB="))
	})
	if !s.automatic && s.path != gpu.Host && !s.mixed {
		env = append(env, jobenv.GPU+"="+s.path.String())
	}
	switch {
	case s.path == gpu.Host && !s.automatic:
		return append(env, jobenv.CUDALibrary+"=/no/such/libcuda.so.1")
	case *hardware:
		require.NotEqual(t, gpu.Host, machine().Path, machine().Reason)
		if s.path == gpu.NCCL && machine().NCCL == "" {
			t.Skip(machine().Reason)
		}
		if s.path == gpu.NCCL && s.oneProcess && s.ranks > machine().Devices {
			t.Skip("in one process, NCCL needs a GPU for each rank")
		}
		return env
	case !hasCgo:
		t.Skip("only cgo can load the fake driver")
	case s.oneProcess:
		env = append(env, fmt.Sprint(fakegpu.Devices, "=", s.ranks))
	}
	return append(env, fakegpu.Build(t).Env()...)
}

func (s setup) environmentOf(rank int) []string {
	switch {
	case s.mixed && rank == 1:
		return []string{jobenv.GPU + "=host"}
	case s.path != gpu.NCCL || s.automatic || s.oneProcess || *hardware && s.ranks <= machine().Devices:
		return nil
	}
	// NCCL takes ranks that share a GPU for different hosts, and links them by sockets.
	return []string{
		fmt.Sprint("NCCL_HOSTID=gpucheck-", rank), "NCCL_SOCKET_IFNAME=lo", "NCCL_NET=Socket",
		"NCCL_IB_DISABLE=1", "NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1",
	}
}
