package launch

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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
		if awaitsInput(pid, thread) {
			return true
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

// awaitsInput reports whether a thread is blocked, or stopped, in a call that waits for stdin.
func awaitsInput(pid int, thread string) bool {
	const pollOnAMD64, selectOnAMD64 = 7, 23 // later architectures have only the newer calls
	var call int
	var first, second uint64
	state, _ := os.ReadFile(thread + "/syscall")
	if _, err := fmt.Sscanf(string(state), "%d %v %v", &call, &first, &second); err != nil {
		return false
	}
	switch isAMD64 := runtime.GOARCH == "amd64"; {
	case call == unix.SYS_READ || call == unix.SYS_READV:
		return isOwnStdin(pid, int(first))
	case call == unix.SYS_PSELECT6 || isAMD64 && call == selectOnAMD64:
		var readable uint64
		return first > 0 && readMemory(pid, second, &readable) && readable&1 != 0
	case call == unix.SYS_PPOLL || isAMD64 && call == pollOnAMD64:
		polled := make([]unix.PollFd, min(second, 64))
		return readMemory(pid, first, polled) && slices.ContainsFunc(polled, func(p unix.PollFd) bool { return p.Fd == 0 && p.Events&unix.POLLIN != 0 })
	}
	return false
}

func readMemory[T *uint64 | []unix.PollFd](pid int, address uint64, into T) bool {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return false
	}
	defer closeFiles(memory)
	return binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(into))), binary.NativeEndian, into) == nil
}

func isOwnStdin(pid, fd int) bool {
	own, ownErr := os.Stdin.Stat()
	theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return ownErr == nil && err == nil && os.SameFile(own, theirs)
}
