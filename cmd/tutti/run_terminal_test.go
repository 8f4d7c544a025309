//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// inTerminal gives the run a controlling terminal as its stdin, and returns the keyboard of that.
func (r *run) inTerminal() *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		r.t.Skip("no terminals:", err)
	}
	r.t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(r.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(r.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = terminal.Close() })
	r.Stdin, r.SysProcAttr.Setctty = terminal, true
	return keyboard
}

func (l launcher) testJobControl(t *testing.T) {
	all := tests{"suspended for long": l.testSuspendedForLong}
	for _, host := range []string{"localhost", "a"} {
		all["& on "+host] = func(t *testing.T) { l.testBackground(t, host, `"$@" &`) }
		all["bg on "+host] = func(t *testing.T) { l.testBackground(t, host, `"$@"; bg >&2;`) }
	}
	all.runInParallel(t)
}

// A shell puts a job whose rank 0 reads into the background. It must get the first line itself, and the job the second.
func (l launcher) testBackground(t *testing.T, host, start string) {
	r := l.on(t, host, "sh", "-c", "echo $$; read line; echo rank got $line")
	r.Path, r.Args = "/bin/sh", append([]string{"sh", "-mc", start + ` echo behind; read line <&3; read line; echo shell got $line; fg >&2`, "sh"}, r.Args...)
	goOn, letGoOn, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _, _ = goOn.Close(), letGoOn.Close() }()
	r.ExtraFiles = []*os.File{goOn}
	keyboard := r.inTerminal()
	first := r.start().line()
	if strings.Contains(start, "bg") {
		awaitRead(t, first)
		fmt.Fprint(keyboard, "\x1a") // Ctrl-Z
	}
	r.line()
	time.Sleep(300 * time.Millisecond) // for a thief to settle into its read
	fmt.Fprint(keyboard, "one\ntwo\n")
	time.Sleep(300 * time.Millisecond) // and to take the line
	fmt.Fprintln(letGoOn)
	assert.Equal(t, "shell got one", r.line())
	assert.Equal(t, "rank got two\n", r.finish(0))
}

func awaitRead(t *testing.T, pid string) {
	require.Eventually(t, func() bool {
		call, _ := os.ReadFile("/proc/" + pid + "/syscall")
		return strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_READ, " 0x0 "))
	}, 30*time.Second, time.Millisecond)
}

// SIGSTOP cannot be relayed. It is what a nested job's launcher gets.
func (l launcher) testSuspendedForLong(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGSTOP} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			r := l.on(t, "localhost,a", l.rank, "beat").with("TUTTI_SILENCE=0")
			stdin, err := r.StdinPipe()
			require.NoError(t, err)
			pids := []string{r.start().line(), r.line(), strconv.Itoa(r.Process.Pid)}
			require.NoError(t, r.Process.Signal(sig))
			for _, pid := range pids {
				awaitState(t, pid, "T")
			}
			time.Sleep(pastSilence)
			require.NoError(t, r.Process.Signal(syscall.SIGCONT))
			fmt.Fprintln(stdin, "go")
			r.finish(0)
			assert.Empty(t, r.stderr.String())
		})
	}
}
