package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// awaitsTerminal reports whether a process that shares this one's stdin, or such a descendant of it, is waiting for input there.
func awaitsTerminal(pid int) bool {
	if !isOwnStdin(pid, 0) {
		return false
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		var call, first int // the call that it is blocked or stopped in, and its first argument
		state, _ := os.ReadFile(thread + "/syscall")
		if _, err := fmt.Sscanf(string(state), "%d %v", &call, &first); err == nil {
			reads := (call == unix.SYS_READ || call == unix.SYS_READV) && isOwnStdin(pid, first)
			if reads || call == unix.SYS_PSELECT6 && first == 1 { // a select whose only descriptor is 0
				return true
			}
		}
		children, _ := os.ReadFile(thread + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			if pid, _ := strconv.Atoi(child); awaitsTerminal(pid) {
				return true
			}
		}
	}
	return false
}

func isOwnStdin(pid, fd int) bool {
	own, ownErr := os.Stdin.Stat()
	theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return ownErr == nil && err == nil && os.SameFile(own, theirs)
}
