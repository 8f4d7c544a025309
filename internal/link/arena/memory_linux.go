package arena

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/base/sys"
)

func (a Address) name() string { return fmt.Sprintf("tutti-arena-%x", a.Token) }

// createShared leaves the pages untouched, so that they come to lie on the writer's NUMA node, and cost nothing until used.
func createShared(a Address) (memory, Address, error) {
	fd, err := sys.CreateShared(a.name(), Size)
	if err != nil {
		return memory{}, a, err
	}
	m, err := mapShared(fd)
	if err != nil {
		_ = unix.Close(fd)
		return m, a, err
	}
	a.PID, a.FD = os.Getpid(), fd
	return memory{m.segment, func() { m.free(); _ = unix.Close(fd) }}, a, nil
}

// openShared goes through /proc, which lets in the same user only. A process id may mean another process here,
// so the file is not opened for reading until its name is known to be right.
func openShared(a Address) (memory, error) {
	handle, err := unix.Open(fmt.Sprintf("/proc/%d/fd/%d", a.PID, a.FD), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return memory{}, fmt.Errorf("descriptor %d of process %d: %w", a.FD, a.PID, err)
	}
	defer func() { _ = unix.Close(handle) }()
	path := fmt.Sprint("/proc/self/fd/", handle)
	if name, _ := os.Readlink(path); name != "/memfd:"+a.name()+" (deleted)" {
		return memory{}, fmt.Errorf("process %d does not have the arena: it has closed that, or is in another namespace", a.PID)
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return memory{}, os.NewSyscallError("open", err)
	}
	defer func() { _ = unix.Close(fd) }()
	return mapShared(fd)
}

func mapShared(fd int) (memory, error) {
	mem, err := sys.MapShared(fd, func(size int) bool { return size == Size }, 0)
	if err != nil {
		return memory{}, err
	}
	return memory{(*segment)(unsafe.Pointer(&mem[0])), func() { _ = unix.Munmap(mem) }}, nil
}
