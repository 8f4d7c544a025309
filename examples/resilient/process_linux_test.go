package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/launch"
)

// killVariable changes what --kill does to the rank that has it.
const killVariable = "RESILIENT_TEST_KILL"

// TestMain also serves as the launcher and as the ranks' program.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv("TUTTI_RANK") != "":
		runRank()
	case len(os.Args) > 2 && os.Args[1] == "launch":
		runLauncher(os.Args[2], os.Args[3:])
	default:
		_ = flag.Set("test.parallel", "8") // the tests mostly wait for processes
		m.Run()
	}
}

// runLauncher does what "tutti run -n 4 --keep-going" does, which saves linking that command. It encrypts tcp.
func runLauncher(transport string, args []string) {
	job := launch.Job{Path: os.Args[0], Args: args, Ranks: 4, KeepGoing: true, Transport: transport}
	if transport == "tcp" {
		job.Env = []string{"TUTTI_TLS=1"}
	}
	if err := launch.Run(context.Background(), job); err != nil {
		log.Fatal("the job failed: ", err)
	}
}

func runRank() {
	time.AfterFunc(time.Minute, func() { os.Exit(99) })
	switch kill := die; os.Getenv(killVariable) {
	case "stop":
		die = stopSelf
	case "leading":
		die = func() { onceRecoveryIsHosted(kill) }
	}
	main()
}

// stopSelf signals the calling thread. A signal to the process may go to another thread, and let this one run on
// until that is scheduled.
func stopSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGSTOP)
}

// onceRecoveryIsHosted calls f when this process opens a new listener: the bootstrap service of the survivors' job.
func onceRecoveryIsHosted(f func()) {
	old := listeners()
	go func() {
		for range time.Tick(time.Millisecond) {
			if slices.ContainsFunc(listeners(), func(socket string) bool { return !slices.Contains(old, socket) }) {
				f()
			}
		}
	}()
}

func listeners() (sockets []string) {
	for fd := range 64 {
		socket, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		if on, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); err == nil && on == 1 {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}

// command returns a run of this test binary.
func command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), new(strings.Builder)
	return cmd
}

func arguments(flags string) []string {
	return strings.Fields(fmt.Sprint("--steps ", testSteps, " ", flags))
}

func TestUnderTheLauncher(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ transport, env, flags, lost, report string }{
		"undisturbed": {lost: "[]"},
		"in turn":     {flags: "--kill 0@5 --kill 2@9", lost: "[0 2]", report: "tutti: rank 2 was killed by signal 9"},
		"all but one": {flags: "--kill 0@19 --kill 1@19 --kill 2@19", lost: "[0 1 2]"},
		"tls":         {transport: "tcp", flags: "--kill 1@0", lost: "[1]"},
		"stopped":     {env: "TUTTI_SILENCE=500ms " + killVariable + "=stop", flags: "--kill 0@5", lost: "[0]", report: "rank 0 is stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := command(t, append([]string{"launch", cmp.Or(test.transport, "auto")}, arguments(test.flags)...)...)
			cmd.Env = append(cmd.Env, strings.Fields(test.env)...)
			out, err := cmd.Output()
			require.NoError(t, err, "%s%s", out, cmd.Stderr)
			assert.Contains(t, string(out), result+", lost "+test.lost+"\n")
			assert.Equal(t, 1, strings.Count(string(out), "result"))
			assert.Contains(t, fmt.Sprint(cmd.Stderr), test.report)
		})
	}
}
