package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fateVariable changes what --kill does to the rank that has it.
const fateVariable = "RESILIENT_TEST_FATE"

// TestMain also serves as the ranks' program.
func TestMain(m *testing.M) {
	if os.Getenv("TUTTI_RANK") == "" {
		os.Exit(m.Run())
	}
	time.AfterFunc(time.Minute, func() { os.Exit(99) })
	switch kill := die; os.Getenv(fateVariable) {
	case "stop":
		die = func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }
	case "leading":
		die = func() { onceRecoveryIsHosted(kill) }
	}
	main()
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

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), new(strings.Builder)
	return cmd
}

func arguments(flags string) []string {
	return strings.Fields(fmt.Sprint("--steps ", testSteps, " ", flags))
}

func TestUnderTheLauncher(t *testing.T) {
	t.Parallel()
	tutti := filepath.Join(t.TempDir(), "tutti")
	build, err := exec.Command("go", "build", "-o", tutti, "../../cmd/tutti").CombinedOutput()
	require.NoError(t, err, "%s", build)

	for name, test := range map[string]struct{ launcher, env, flags, lost, report string }{
		"undisturbed": {lost: "[]"},
		"in turn":     {flags: "--kill 0@5 --kill 2@9", lost: "[0 2]", report: "tutti: rank 2 was killed by signal 9"},
		"all but one": {flags: "--kill 0@19 --kill 1@19 --kill 2@19", lost: "[0 1 2]"},
		"tls":         {launcher: "--tls --transport tcp", flags: "--kill 1@0", lost: "[1]"},
		"stopped":     {env: "TUTTI_SILENCE=500ms " + fateVariable + "=stop", flags: "--kill 0@5", lost: "[0]", report: "rank 0 is stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := append(strings.Fields("run -n 4 --keep-going "+test.launcher), os.Args[0])
			cmd := command(t, tutti, append(args, arguments(test.flags)...)...)
			cmd.Env = append(cmd.Env, strings.Fields(test.env)...)
			out, err := cmd.Output()
			require.NoError(t, err, "%s%s", out, cmd.Stderr)
			assert.Contains(t, string(out), result+", lost "+test.lost+"\n")
			assert.Equal(t, 1, strings.Count(string(out), "result"))
			assert.Contains(t, fmt.Sprint(cmd.Stderr), test.report)
		})
	}
}
