package sys

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// acceptPause is how often a process that is out of descriptors looks for a pending connection.
const acceptPause = 10 * time.Millisecond

// Accept calls a listener's accept, but reports a lack of descriptors only when a connection is pending.
// Linux reports it with none pending too. A descriptor that the caller then freed for the connection would be taken by other code.
func Accept[C any](listener syscall.Conn, accept func() (C, error)) (C, error) {
	for {
		conn, err := accept()
		if !errors.Is(err, syscall.EMFILE) || hasPending(listener) {
			return conn, err
		}
		time.Sleep(acceptPause)
	}
}

// AcceptWaiting returns a connection from a listener's queue, or nil. It waits neither for one nor for another Accept.
func AcceptWaiting(listener *net.TCPListener) (conn *net.TCPConn) {
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(listening uintptr) {
			if fd, _, err := unix.Accept4(int(listening), unix.SOCK_CLOEXEC); err == nil {
				file := os.NewFile(uintptr(fd), "")
				accepted, _ := net.FileConn(file) // on an error, the peer sees its connection closed
				conn, _ = accepted.(*net.TCPConn)
				_ = file.Close()
			}
		})
	}
	return conn
}

// hasPending reports whether a connection is in the listener's queue. If it cannot tell, it reports true.
func hasPending(listener syscall.Conn) bool {
	has := true
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			has = n > 0 || err != nil && !errors.Is(err, unix.EINTR)
		})
	}
	return has
}
