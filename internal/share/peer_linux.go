//go:build amd64 || arm64

package share

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

var errWrongFile = errors.New("the descriptor is not the lender's memory")

// mapPeerFile maps all of a lender's file, read-only.
func mapPeerFile(from source) ([]byte, error) {
	fd, err := openPeerFile(from)
	if err != nil {
		return nil, err
	}
	defer closeFile(fd)
	// A file that shrank would kill this process with SIGBUS.
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&sizeSeals != sizeSeals {
		return nil, errWrongFile
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if stat.Size < int64(headerSize) {
		return nil, errWrongFile
	}
	file, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ, unix.MAP_SHARED)
	return file, os.NewSyscallError("mmap", err)
}

// openPeerFile opens a lender's descriptor, which by now may be a pipe, a terminal or a file on a dead server.
// O_PATH holds on to whatever it is without opening it, and reading the name does not touch it either.
func openPeerFile(from source) (int, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", from.pid, from.fd)
	held, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer closeFile(held)
	heldPath := fmt.Sprintf("/proc/self/fd/%d", held)
	if name, err := os.Readlink(heldPath); err != nil || name != "/memfd:"+fileName(from.fileID)+" (deleted)" {
		return -1, errWrongFile
	}
	fd, err := unix.Open(heldPath, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	return fd, os.NewSyscallError("open", err)
}

func unmapPeerFile(file []byte) { _ = unix.Munmap(file) }

// readPeer fills dst from an address in a process.
func readPeer(pid int32, address uint64, dst []byte) error {
	// One call moves at most 2 GiB, and stops short at a page that is not mapped.
	for len(dst) > 0 {
		local := [1]unix.Iovec{{Base: &dst[0]}}
		local[0].SetLen(len(dst))
		remote := [1]unix.RemoteIovec{{Base: uintptr(address), Len: len(dst)}}
		n, err := unix.ProcessVMReadv(int(pid), local[:], remote[:], 0)
		if err != nil {
			return os.NewSyscallError("process_vm_readv", err)
		}
		if n == 0 {
			return io.ErrNoProgress
		}
		dst, address = dst[n:], address+uint64(n)
	}
	return nil
}
