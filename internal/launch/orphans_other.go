//go:build unix && !linux

package launch

import (
	"os"
	"syscall"
)

func ownExecutable() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killLeftovers kills the group of a child that has just been reaped. It cannot wait for the job's end, when the ID may have been reused.
func killLeftovers(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) }

// adoptOrphans is not possible here, so a descendant that leaves its rank's process group is beyond reach.
func adoptOrphans() (killOrphans func(spared ...int)) { return func(...int) {} }
