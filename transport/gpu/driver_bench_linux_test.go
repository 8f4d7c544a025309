//go:build cgo

package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/test/fakegpu"
)

// loadFakeDriver loads a fake that no other test shares. Settings are pairs of a variable and its value.
func loadFakeDriver(t *testing.T, settings ...string) (cuda.Driver, error) {
	t.Helper()
	for i := 0; i < len(settings); i += 2 {
		t.Setenv(settings[i], settings[i+1])
	}
	fakes := fakegpu.BuildPrivate(t)
	return loadDriver(libraries{fakes.CUDA, fakes.NCCL})
}

// A driverBench is an open device with a stream, whose helpers end the test if they fail.
type driverBench struct {
	cuda.GPU
	t      *testing.T
	driver cuda.Driver
	stream cuda.Stream
}

func newDriverBench(t *testing.T, settings ...string) driverBench {
	t.Helper()
	driver, err := loadFakeDriver(t, settings...)
	require.NoError(t, err)
	return driverBench{t: t, driver: driver}.on(0)
}

// on opens another device of the same driver.
func (b driverBench) on(index int) driverBench {
	b.t.Helper()
	var err error
	b.GPU, err = b.driver.Open(index)
	require.NoError(b.t, err)
	b.stream, err = b.NewStream()
	require.NoError(b.t, err)
	return b
}

func (b driverBench) alloc(bytes int) cuda.Pointer {
	b.t.Helper()
	p, err := b.Alloc(bytes)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = b.Free(p) })
	return p
}

func (b driverBench) pin(bytes int) []byte {
	b.t.Helper()
	pinned, err := b.AllocPinned(bytes)
	require.NoError(b.t, err)
	return pinned
}

func (b driverBench) idle(s cuda.Stream) bool {
	b.t.Helper()
	idle, err := b.Idle(s)
	require.NoError(b.t, err)
	return idle
}

func (b driverBench) drain() {
	b.t.Helper()
	require.NoError(b.t, pollBinding(func() (bool, error) { return b.Idle(b.stream) }))
}

// put returns new device memory that holds data.
func (b driverBench) put(data []byte) cuda.Pointer {
	b.t.Helper()
	p, pinned := b.alloc(len(data)), b.pin(len(data))
	copy(pinned, data)
	require.NoError(b.t, b.Upload(p, pinned, b.stream))
	b.drain()
	require.NoError(b.t, b.FreePinned(pinned))
	return p
}

func (b driverBench) get(p cuda.Pointer, bytes int) []byte {
	b.t.Helper()
	pinned := b.pin(bytes)
	require.NoError(b.t, b.Download(pinned, p, b.stream))
	b.drain()
	data := append([]byte(nil), pinned...)
	require.NoError(b.t, b.FreePinned(pinned))
	return data
}

// load returns a kernel whose PTX is just enough for the fake.
func (b driverBench) load(entry string) cuda.Function {
	b.t.Helper()
	f, err := b.Load(hollowPTX(entry), entry)
	require.NoError(b.t, err)
	return f
}

func hollowPTX(entry string) string {
	return fmt.Sprintf(".version 7.0\n.target sm_75\n.visible .entry %s()\n{\n}\n", entry)
}

func pollBinding(query func() (bool, error)) error {
	for {
		if done, err := query(); done || err != nil {
			return err
		}
		runtime.Gosched()
	}
}

const rerunVariable = "TUTTI_TEST_RERUN"

// rerunTest returns a command that runs the current test alone, in a process where rerunWith gives the argument.
func rerunTest(t *testing.T, argument string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	// A process that is killed cannot remove its own temporary files.
	dir := t.TempDir()
	cmd.Env = append(os.Environ(), rerunVariable+"="+argument, "TMPDIR="+dir, "GOTMPDIR="+dir, "GOTRACEBACK=none", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func rerunWith() (argument string, isRerun bool) { return os.LookupEnv(rerunVariable) }
