package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// maxWait bounds every wait. Only a failing test uses it up.
const maxWait = 90 * time.Second

// A process is a running command. If the test fails, it shows the command and its output.
type process struct {
	t              testing.TB
	name           string
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
	quiet          bool // not shown if the test fails
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// startProcess starts cmd in the PID namespace of the process beside.
func startProcess(t testing.TB, name string, cmd *exec.Cmd, beside int) *process {
	t.Helper()
	p := &process{t: t, name: name, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second // a descendant may hold the pipes
	started := make(chan error)
	go func() { started <- startBeside(cmd, beside) }()
	require.NoError(t, <-started, name)
	go func() {
		_ = cmd.Wait() // wait reads the exit code
		close(p.ended)
	}()
	t.Cleanup(func() {
		if t.Failed() && !p.quiet && p.stdout.String()+p.stderr.String() != "" {
			t.Logf("%s\n%s%s", name, &p.stdout, &p.stderr)
		}
	})
	return p
}

// startBeside moves its goroutine's thread into the PID namespace, so that thread must not be reused.
// nsenter could do the same, but signals would then go to it and not to the process.
func startBeside(cmd *exec.Cmd, pid int) error {
	runtime.LockOSThread()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", pid))
	if err != nil {
		return err
	}
	defer namespace.Close() //nolint:errcheck // only read
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWPID); err != nil {
		return err
	}
	return cmd.Start()
}

// wait returns the exit code, or -1 after a signal.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(maxWait):
		require.FailNow(p.t, "still running", p.name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// succeeds returns the standard output.
func (p *process) succeeds() string {
	p.t.Helper()
	require.Zero(p.t, p.wait(), "the exit code of %s", p.name)
	return p.stdout.String()
}

// result is succeeds for a command that is not under test.
func (p *process) result() string {
	p.t.Helper()
	out := p.succeeds()
	p.quiet = true
	return out
}

// fails returns the standard error.
func (p *process) fails() string {
	p.t.Helper()
	require.NotZero(p.t, p.wait(), "the exit code of %s", p.name)
	return p.stderr.String()
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(s), p.name)
}

// await waits until the process has written text n times.
func (p *process) await(text string, n int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%q from %s", text, p.name), func() bool {
		running := p.running()
		written := strings.Count(p.stdout.String()+p.stderr.String(), text) >= n
		require.True(p.t, written || running, "%s ended before it wrote %q %d times", p.name, text, n)
		return written
	})
}

// eventually differs from testify's in that done runs in the test's goroutine, and so may fail the test.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(maxWait); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// quote makes one shell word of each text.
func quote(texts ...string) string {
	var words []string
	for _, text := range texts {
		words = append(words, "'"+strings.ReplaceAll(text, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}
