//go:build amd64 || arm64

package share

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const supported = true

const sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW

// fileName holds the ID so that a peer can recognize the file without opening it.
func fileName(fileID uint64) string { return fmt.Sprintf("tutti-share-%016x", fileID) }

// createFile makes a file in memory whose size cannot change.
func createFile(fileID uint64, size int) (fd int, err error) {
	fd, err = unix.MemfdCreate(fileName(fileID), unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err := prepareFile(fd, size); err != nil {
		closeFile(fd)
		return -1, err
	}
	return fd, nil
}

func prepareFile(fd, size int) error {
	// Descriptors are handed out lowest first. Leave the upper half to those who have no fallback.
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err == nil && uint64(fd) >= limit.Cur/2 {
		return unix.EMFILE
	}
	// Reserve the pages now, or a shortage would be a SIGBUS later; in steps, as a signal can undo a whole call.
	const step = 2 << 20
	for done := 0; done < size; {
		n := min(step, size-done)
		if err := unix.Fallocate(fd, 0, int64(done), int64(n)); err == nil {
			done += n
		} else if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, sizeSeals|unix.F_SEAL_SEAL)
	return os.NewSyscallError("seal", err)
}

func closeFile(fd int) { _ = unix.Close(fd) }

func mapFileOver(pages []byte, fd int) error { return mapOver(pages, fd, unix.MAP_SHARED) }
func mapPrivateOver(pages []byte) error      { return mapOver(pages, -1, unix.MAP_PRIVATE|unix.MAP_ANON) }

// mapOver avoids unix.MmapPtr, which turns the result into a pointer: under -race that is fatal for a heap address.
func mapOver(pages []byte, fd, flags int) error {
	_, _, errno := unix.Syscall6(unix.SYS_MMAP, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)),
		unix.PROT_READ|unix.PROT_WRITE, uintptr(flags|unix.MAP_FIXED), uintptr(fd), 0)
	if errno != 0 {
		return os.NewSyscallError("mmap", errno)
	}
	return nil
}

// punchOut frees the pages of a mapped file, though peers still map them and its descriptor may be closed.
// If it fails, they are freed with the last mapping.
func punchOut(file []byte) {
	_ = unix.Munlock(file) // locked pages cannot be removed
	_ = unix.Madvise(file, unix.MADV_REMOVE)
}
