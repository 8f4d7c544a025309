package launch

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
)

// ownExecutable works even if the file has since been removed or replaced.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// killLeftovers has nothing to do here: what a rank leaves behind is adopted, and lives until the job ends.
func killLeftovers(int) {}

// adoptOrphans makes this process the parent of any descendant that loses its own. The function it returns kills
// all descendants, except earlier children of the process, spared children, and the descendants of both.
func adoptOrphans() (killOrphans func(spared ...int)) {
	preexisting := children()
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	return func(spared ...int) {
		// Only children are signalled, since their IDs cannot be reused until they are reaped here.
		// The children of those killed in one round are adopted, and killed in the next.
		for {
			var killed []int
			for _, pid := range children() {
				if !slices.Contains(preexisting, pid) && !slices.Contains(spared, pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
					killed = append(killed, pid)
				}
			}
			if len(killed) == 0 {
				return
			}
			for _, pid := range killed {
				wait(pid, 0)
			}
		}
	}
}

// children lists this process's children. It reads all of /proc, as the children file is optional in kernels.
func children() []int {
	var info unix.Siginfo
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == unix.ECHILD {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if parent, _ := sys.ProcessState(pid); parent == os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}
