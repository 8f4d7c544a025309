package sys

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Socket is a nonblocking stream socket. Its calls cannot block, which lets them skip the scheduler's system call bookkeeping.
type Socket int

// SocketOf returns the Socket of conn, which is valid until conn is closed.
func SocketOf(conn syscall.Conn) (s Socket, err error) {
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { s = Socket(fd) })
	}
	return s, err
}

// Detach turns conn into a Socket that Go's poller does not know, so that traffic on it wakes no thread.
// It closes conn, also on failure.
func Detach(conn interface {
	net.Conn
	syscall.Conn
}) (Socket, error) {
	defer func() { _ = conn.Close() }()
	old, err := SocketOf(conn)
	if err != nil {
		return -1, err
	}
	fd, err := unix.FcntlInt(uintptr(old), unix.F_DUPFD_CLOEXEC, 0)
	return Socket(fd), os.NewSyscallError("dup", err)
}

// Recv reads into p, which must not be empty. It returns 0 and nil if nothing has arrived, and io.EOF at the end.
func (s Socket) Recv(p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return result("recv", n, errno)
}

// Send writes as much of p as fits.
func (s Socket) Send(p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(p))),
		uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	return result("send", n, errno)
}

// SendTwo writes as much as fits of a followed by b.
func (s Socket) SendTwo(a, b []byte) (int, error) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: unsafe.SliceData(b)}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	msg := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s), uintptr(unsafe.Pointer(&msg)), unix.MSG_NOSIGNAL)
	return result("send", n, errno)
}

// Close closes the socket.
func (s Socket) Close() error { return os.NewSyscallError("close", unix.Close(int(s))) }

func result(call string, n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, os.NewSyscallError(call, errno)
}
