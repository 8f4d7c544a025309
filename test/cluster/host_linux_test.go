package cluster

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/host.sh
var hostScript string

const (
	searchPath = programs + ":/usr/sbin:/usr/bin:/sbin:/bin"
	// Jobs run as an ordinary user, who exists only on the hosts.
	userID = 1500
)

// A host has its own name, network, processes, /etc, /tmp and /home.
type host struct {
	t         testing.TB
	name      string
	ip4, ip6  string
	port      string // the bridge's end of its eth0
	pid       int    // of its first process
	unplugged bool
}

func newHost(t testing.TB, name string) *host {
	return boot(t, name, namespaces)
}

// container returns a host that shares its name and its network with h, and nothing else.
func (h *host) container() *host {
	c := boot(h.t, h.name, namespaces&^syscall.CLONE_NEWNET, "nsenter", "--target", strconv.Itoa(h.pid), "--net")
	c.write("/etc/hosts", h.run("cat /etc/hosts"))
	return c
}

func boot(t testing.TB, name string, fresh uintptr, wrapper ...string) *host {
	words := append(append(wrapper, "bash", "-c", hostScript, "host.sh", name, strconv.Itoa(userID)), toolDirs()...)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: fresh}
	first := startProcess(t, "booting "+name, cmd, os.Getpid())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have failed to boot
		first.wait()
	})
	first.await("ready", 1)
	first.quiet = true
	return &host{t: t, name: name, pid: cmd.Process.Pid}
}

// start runs a line of shell as the user. A simple command takes the shell's place, and so gets its signals.
func (h *host) start(format string, args ...any) *process {
	h.t.Helper()
	return h.startAs(userID, "user", "/home/user", fmt.Sprintf(format, args...))
}

func (h *host) startAsRoot(format string, args ...any) *process {
	h.t.Helper()
	return h.startAs(0, "root", "/root", fmt.Sprintf(format, args...))
}

func (h *host) startAs(id int, user, home, line string) *process {
	h.t.Helper()
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(h.pid), "--net", "--mount", "--root", "--uts", "--ipc",
		"--setuid", strconv.Itoa(id), "--setgid", strconv.Itoa(id),
		"env", "--chdir", home, "bash", "-e", "-o", "pipefail", "-c", line)
	cmd.Env = []string{"PATH=" + searchPath, "HOME=" + home, "USER=" + user}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return startProcess(h.t, h.name+"$ "+line, cmd, h.pid)
}

// run returns the output of a line that must succeed.
func (h *host) run(format string, args ...any) string {
	h.t.Helper()
	return h.start(format, args...).result()
}

func (h *host) runAsRoot(format string, args ...any) string {
	h.t.Helper()
	return h.startAsRoot(format, args...).result()
}

func (h *host) write(path, text string) {
	h.t.Helper()
	require.NoError(h.t, os.WriteFile(fmt.Sprintf("/proc/%d/root%s", h.pid, path), []byte(text), 0o644))
}

// leftovers lists the user's processes, and the files where programs put temporary ones.
func (h *host) leftovers() []string {
	h.t.Helper()
	return lines(h.runAsRoot("pgrep --list-full --uid user || [ $? = 1 ]; find /tmp /var/tmp /dev/shm /home -user user"))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
