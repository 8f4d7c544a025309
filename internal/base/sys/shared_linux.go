package sys

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CreateShared returns the descriptor of zeroed memory that other processes can map. It is in no file system.
func CreateShared(name string, size int) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(size)))
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
		err = os.NewSyscallError("seal", err)
	}
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// MapShared maps all of such memory, with extra flags for mmap, if its size is valid.
func MapShared(fd int, valid func(size int) bool, flags int) ([]byte, error) {
	// Memory that shrank would kill this process with SIGBUS.
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return nil, errors.New("the shared memory is not sealed")
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if !valid(int(stat.Size)) {
		return nil, fmt.Errorf("the shared memory has %d bytes: run the same version of tutti on every rank", stat.Size)
	}
	mem, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|flags)
	return mem, os.NewSyscallError("mmap", err)
}

// ReadProcess fills a and b, which must not be empty, from two addresses in another process, and reports whether it could.
// The kernel allows that if this one may trace it.
func ReadProcess(pid int, a []byte, fromA uintptr, b []byte, fromB uintptr) bool {
	local := [...]unix.Iovec{{Base: &a[0]}, {Base: &b[0]}}
	local[0].SetLen(len(a))
	local[1].SetLen(len(b))
	remote := [...]unix.RemoteIovec{{Base: fromA, Len: len(a)}, {Base: fromB, Len: len(b)}}
	// It only copies memory. Were the runtime told of it, that would wake another thread to take over the processor.
	n, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(pid),
		uintptr(unsafe.Pointer(&local)), uintptr(len(local)), uintptr(unsafe.Pointer(&remote)), uintptr(len(remote)), 0)
	return errno == 0 && int(n) == len(a)+len(b)
}
